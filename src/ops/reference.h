// Helpers for references. A reference reads its inputs as doubles or 64-bit integers, so that one
// plain loop serves every element type and is more exact than the kernels that it judges.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/convert.h"
#include "base/element_type.h"
#include "ir/attributes.h"
#include "ir/call.h"

namespace tercel::ops {

/// The elements, converted to T. An input that is left out has none.
template <class T = double>
std::vector<T> read(const Operand& operand) {
  std::vector<T> values(operand.size);
  convert(operand.type, operand.data, element_type_of<T>(), values.data(), values.size());
  return values;
}

template <class T>
void write(const Operand& operand, const std::vector<T>& values) {
  convert(element_type_of<T>(), values.data(), operand.type, operand.data, operand.size);
}

/// Calls `function` with a zero of the one of double, int64_t and uint64_t that holds all of
/// `type`.
template <class Function>
void with_wide_type(ElementType type, const Function& function) {
  if (is_floating(type)) return function(0.0);
  type == ElementType::UInt64 ? function(uint64_t{0}) : function(int64_t{0});
}

/// An integer as one without a sign, whose sums and products wrap around.
template <class T>
std::conditional_t<std::is_integral_v<T>, uint64_t, T> wrapping(T value) {
  return value;
}

/// These two are NaN if either argument is.
template <class T>
T larger(T a, T b) {
  return std::isnan(b) || b > a ? b : a;
}
template <class T>
T smaller(T a, T b) {
  return std::isnan(b) || b < a ? b : a;
}

/// The steps, in elements, along each axis of a dense tensor.
Integers strides_of(std::span<const int64_t> shape);

/// The steps through a dense tensor of `shape` as it is broadcast to `rank` dimensions.
Integers broadcast_strides(std::span<const int64_t> shape, size_t rank);

/// For each position in `shape`, in row-major order: `start` plus its indices times `strides`.
Integers offsets_of(std::span<const int64_t> shape, std::span<const int64_t> strides,
                    int64_t start = 0);

/// For each position in `target`, the offset of the element that broadcasts to it from `shape`.
Integers broadcast_offsets(std::span<const int64_t> shape, std::span<const int64_t> target);

/// The elements of `operand` broadcast to `target`, converted to T.
template <class T = double>
std::vector<T> read_broadcast(const Operand& operand, std::span<const int64_t> target) {
  const std::vector<T> values = read<T>(operand);
  std::vector<T> result;
  for (const int64_t offset : broadcast_offsets(operand.shape, target))
    result.push_back(values[offset]);
  return result;
}

/// The offsets in a dense tensor of `shape` for every combination of one index from each axis's
/// list, in row-major order; or -1 where one of the indices is negative.
Integers offsets_at(std::span<const int64_t> shape, std::span<const Integers> indices);

/// Fills `output` with the elements of `input` at `offsets`, but for those that are negative.
void copy_elements(const Operand& input, std::span<const int64_t> offsets, const Operand& output);

/// A shape seen as [outer, length, inner] around one axis.
struct AxisSplit {
  AxisSplit(std::span<const int64_t> shape, int64_t axis);

  /// The number of lines along the axis, and the offset of an element of one.
  size_t lines() const { return outer * inner; }
  size_t offset(size_t line, size_t index) const {
    return (line / inner * length + index) * inner + line % inner;
  }

  size_t outer;
  size_t length;
  size_t inner;
};

/// Replaces `values` by their softmax.
void softmax_in_place(std::span<double> values);

}  // namespace tercel::ops
