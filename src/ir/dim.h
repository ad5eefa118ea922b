// Symbolic dimensions.
//
// A Dim is a polynomial with integer coefficients over symbols and over a few functions of other
// Dims. It is kept in one canonical form, so that `batch * (sequence + 1)` equals
// `sequence * batch + batch`, and dividing either by `batch` gives `sequence + 1`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"

namespace tercel {

class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}
  /// A size that is not negative. `index` is its place in the values given to `evaluate`.
  static Dim symbol(size_t index, std::string name);

  std::optional<int64_t> constant() const {
    return terms_ ? std::nullopt : std::optional(constant_);
  }
  /// The symbol's index, if this is one bare symbol.
  std::optional<size_t> symbol_index() const;
  /// True only if it holds for all values of the symbols.
  bool is_nonnegative() const;
  /// The number of symbols and functions in the written-out expression.
  size_t complexity() const;
  bool uses(FunctionRef<bool(size_t symbol)> predicate) const;

  /// Throws on overflow and on division by zero.
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return terms_ ? evaluate_terms(symbols) : constant_;
  }

  /// Equal Dims have equal values. Unequal ones may still have, for some or all inputs.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_divide(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  /// `b` where `a` is 1, and otherwise `a`: the result of broadcasting two compatible sizes.
  friend Dim broadcast(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  struct Atom;
  struct Term;
  enum class Function : uint8_t;

  static Dim of(Function function, const Dim& a, const Dim& b);
  static Dim sum(std::vector<Term> terms);
  std::vector<Term> all_terms() const;
  const Atom* only_atom() const;
  int64_t evaluate_terms(std::span<const int64_t> symbols) const;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;  // Sorted; null for a constant.
};

Dim floor_divide(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim broadcast(const Dim& a, const Dim& b);
inline Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
inline Dim ceil_divide(const Dim& a, const Dim& b) { return floor_divide(a + b - 1, b); }

using Dims = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
/// The sizes, if all are constant.
std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims);
/// "[batch, 3]".
std::string to_string(std::span<const Dim> dims);

}  // namespace tercel
