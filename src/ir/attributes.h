#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ir/dim.h"

namespace tercel {

class Procedure;

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Attribute = std::variant<int64_t, double, std::string, Integers, Numbers, Dims,
                               std::shared_ptr<const Procedure>>;

/// A node's named parameters. Once a node is built it has every attribute of its operator.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

  const Attribute* find(std::string_view name) const;
  Attributes& set(std::string_view name, Attribute value);

  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double number(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Integers& integers(std::string_view name) const;
  const Numbers& numbers(std::string_view name) const;
  const Dims& dims(std::string_view name) const;
  const Procedure& procedure(std::string_view name) const;

  /// These attributes in the order of `defaults`, which supplies those that are missing. Throws
  /// for a name that `defaults` lacks, or a value of another kind.
  Attributes completed(const Attributes& defaults) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes&) const;

 private:
  template <class T>
  const T& get(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace tercel
