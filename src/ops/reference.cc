#include "ops/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/shape.h"
#include "ir/inference.h"

namespace tercel::ops {

Integers strides_of(std::span<const int64_t> shape) {
  Integers strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Integers broadcast_strides(std::span<const int64_t> shape, size_t rank) {
  Integers strides = strides_of(shape);
  for (size_t i = 0; i < shape.size(); ++i) strides[i] *= shape[i] != 1;
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

Integers offsets_of(std::span<const int64_t> shape, std::span<const int64_t> strides,
                    int64_t start) {
  if (element_count(shape) == 0) return {};
  Integers offsets{start};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Integers longer;
    longer.reserve(offsets.size() * shape[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Integers broadcast_offsets(std::span<const int64_t> shape, std::span<const int64_t> target) {
  return offsets_of(target, broadcast_strides(shape, target.size()));
}

Integers offsets_at(std::span<const int64_t> shape, std::span<const Integers> indices) {
  Integers offsets{0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Integers longer;
    longer.reserve(offsets.size() * indices[axis].size());
    for (const int64_t offset : offsets) {
      for (const int64_t index : indices[axis])
        longer.push_back(offset < 0 || index < 0 ? -1 : offset * shape[axis] + index);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

void copy_elements(const Operand& input, std::span<const int64_t> offsets, const Operand& output) {
  const size_t width = size_of(input.type);
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] < 0) continue;
    std::memcpy(output.as<std::byte>() + i * width, input.as<std::byte>() + offsets[i] * width,
                width);
  }
}

AxisSplit::AxisSplit(std::span<const int64_t> shape, int64_t axis) {
  const size_t index = resolve_axis(axis, shape.size());
  outer = element_count(shape.first(index));
  length = shape[index];
  inner = element_count(shape.subspan(index + 1));
}

void softmax_in_place(std::span<double> values) {
  double largest = -INFINITY;
  for (const double value : values) largest = std::max(largest, value);
  double total = 0;
  for (double& value : values) total += value = std::exp(value - largest);
  for (double& value : values) value /= total;
}

}  // namespace tercel::ops
