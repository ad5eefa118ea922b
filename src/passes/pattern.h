// Patterns are run-time data that read like the formula that they match:
//
//     const Pattern x = any("x");
//     x * op("Sigmoid", {x})
//
// A name that stands twice must match the same value twice. Commutative operators match in both
// orders.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace tercel::passes {

class Match {
 public:
  /// The value that a name matched, or null if it stood in an alternative not taken.
  Value* operator[](std::string_view name) const;
  /// The node that a named operator matched.
  const Node& node(std::string_view name) const { return *(*this)[name]->producer; }
  /// The last node of the match, whose output the replacement stands for.
  Node& root() const { return *nodes_.front(); }
  /// Every node that an operator of the pattern matched.
  const std::vector<Node*>& nodes() const { return nodes_; }

  /// For the function of a `found` pattern, which includes the root first.
  void include(Node* node) { nodes_.push_back(node); }

 private:
  friend class Pattern;
  std::vector<std::pair<std::string_view, Value*>> bindings_;
  std::vector<Node*> nodes_;
};

class Pattern {
 public:
  struct Data;
  explicit Pattern(Data data);

  /// This pattern, with a name for the value that it matches.
  Pattern as(std::string_view name) const;

  /// Calls `accept` for each way that the pattern matches `value`, until it returns true.
  bool match(Value* value, Match& match, FunctionRef<bool()> accept) const;

 private:
  bool match_here(Value* value, Match& match, FunctionRef<bool()> accept) const;
  bool match_inputs(const Node& node, size_t index, bool swapped, Match& match,
                    FunctionRef<bool()> accept) const;

  std::shared_ptr<const Data> data_;
};

Pattern any(std::string_view name);
Pattern constant(std::string_view name);
/// The first output of an operator. Inputs past those listed may be anything.
Pattern op(std::string_view name, std::vector<Pattern> inputs = {});
/// The first of the alternatives that leads to an accepted match.
Pattern one_of(std::vector<Pattern> alternatives);
/// What `find` accepts: a family of subgraphs with too many spellings to list.
Pattern found(bool (*find)(Value*, Match&));

inline Pattern operator-(const Pattern& a, const Pattern& b) { return op("Sub", {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return op("Div", {a, b}); }
inline Pattern operator+(const Pattern& a, const Pattern& b) { return op("Add", {a, b}); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return op("Mul", {a, b}); }

}  // namespace tercel::passes
