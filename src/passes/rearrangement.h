// What a chain of Reshapes and Transposes does to the order of elements.
//
// The source is cut into factors, axes just fine enough that every Transpose of the chain moves
// whole ones. A Reshape moves none. So [n, c, h, w] to [n, 2, c/2, h, w], with axes 1 and 2
// swapped, to [n, c, h, w], with the channels moved last, is one Transpose of five factors; and a
// chain that ends with the factors in their first order is a Reshape.
#pragma once

#include "ir/builder.h"

namespace tercel::passes {

class Rearrangement {
 public:
  /// What a Transpose does to a tensor of `shape`.
  Rearrangement(const Dims& shape, const Integers& order);

  /// Appends a Reshape to `shape` and a Transpose. False, and of no further use, if the axes of
  /// `shape` cut across the factors.
  bool append(const Dims& shape, const Integers& order);
  /// Whether any element changes its place in memory.
  bool moves() const;
  /// Rearranges `source` with at most one Transpose, and gives the result `shape`.
  Value* apply(Builder& builder, Value* source, const Dims& shape) const;

 private:
  bool take(const Dim& size, size_t& position);

  /// In the source's order. None is 1.
  Dims factors_;
  /// The indices of the factors, in the result's order.
  Integers order_;
};

/// The order that undoes `order`.
Integers inverse(const Integers& order);

/// items[order[0]], items[order[1]] and so on.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Integers& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t index : order) result.push_back(items[index]);
  return result;
}

/// The Transpose of `value` as one with the Transpose behind it, or null if they do not merge.
Value* merged_transpose(Builder& builder, Value* value, const Integers& order);
/// The Transpose of `value`, merged where it can be.
Value* transposed(Builder& builder, Value* value, const Integers& order);

}  // namespace tercel::passes
