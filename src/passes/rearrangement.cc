#include "passes/rearrangement.h"

#include <algorithm>

#include "ir/inference.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

// `whole / part` if that is exact for all inputs.
std::optional<Dim> quotient(const Dim& whole, const Dim& part) {
  if (whole == 0 || part == 0) return std::nullopt;
  const Dim result = floor_divide(whole, part);
  return result.complexity() <= whole.complexity() && result * part == whole ? std::optional(result)
                                                                             : std::nullopt;
}

}  // namespace

Rearrangement::Rearrangement(const Dims& shape, const Integers& order) {
  Integers factor_of_axis;
  for (const Dim& size : shape) {
    factor_of_axis.push_back(std::ssize(factors_));
    if (size != 1) factors_.push_back(size);
  }
  for (const int64_t axis : order) {
    if (shape[axis] != 1) order_.push_back(factor_of_axis[axis]);
  }
}

// Moves `position` past factors whose product is `size`, and cuts the last in two if need be.
bool Rearrangement::take(const Dim& size, size_t& position) {
  // A sum of symbols is a poor divisor, so whole factors are found by multiplying.
  Dim taken = 1;
  for (size_t end = position; end < order_.size() && taken.complexity() <= size.complexity();) {
    taken = taken * factors_[order_[end++]];
    if (taken != size) continue;
    position = end;
    return true;
  }
  for (Dim wanted = size; position < order_.size();) {
    const int64_t index = order_[position++];
    if (const auto rest = quotient(wanted, factors_[index])) {
      wanted = *rest;
      continue;
    }
    const auto minor = quotient(factors_[index], wanted);
    if (!minor || factors_.size() == kMaxRank) return false;
    factors_[index] = wanted;
    factors_.insert(factors_.begin() + index + 1, *minor);
    for (int64_t& other : order_) other += other > index;
    order_.insert(order_.begin() + position, index + 1);
    return true;
  }
  return false;
}

bool Rearrangement::append(const Dims& shape, const Integers& order) {
  std::vector<size_t> bounds{0};
  for (const Dim& size : shape) {
    size_t position = bounds.back();
    if (size != 1 && !take(size, position)) return false;
    bounds.push_back(position);
  }
  if (bounds.back() != order_.size()) return false;
  Integers moved;
  for (const int64_t axis : order)
    moved.insert(moved.end(), order_.begin() + bounds[axis], order_.begin() + bounds[axis + 1]);
  order_ = std::move(moved);
  return true;
}

bool Rearrangement::moves() const { return !std::ranges::is_sorted(order_); }

Value* Rearrangement::apply(Builder& builder, Value* source, const Dims& shape) const {
  if (moves())
    source = builder.add("Transpose", {reshaped(builder, source, factors_)}, {{"order", order_}});
  return reshaped(builder, source, shape);
}

Integers inverse(const Integers& order) {
  Integers result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int64_t>(i);
  return result;
}

Value* merged_transpose(Builder& builder, Value* value, const Integers& order) {
  if (std::ranges::is_sorted(order)) return value;
  const Node* first = made_by(before_reshapes(value), "Transpose");
  if (first == nullptr) return nullptr;
  Value* source = first->inputs[0];
  const Integers& first_order = first->attributes.integers("order");
  Rearrangement both(source->shape, first_order);
  // A Transpose that moves nothing must not turn into a second copy of one that does.
  if (both.moves() && !Rearrangement(value->shape, order).moves()) return nullptr;
  if (first == value->producer) return transposed(builder, source, permuted(first_order, order));
  if (!both.append(value->shape, order)) return nullptr;
  return both.apply(builder, source, permuted(value->shape, order));
}

Value* transposed(Builder& builder, Value* value, const Integers& order) {
  Value* merged = merged_transpose(builder, value, order);
  return merged ? merged : builder.add("Transpose", {value}, {{"order", order}});
}

}  // namespace tercel::passes
