// Kernels that combine the elements along one axis of floats. None reads or writes past the
// elements named, and an element's result does not depend on its neighbours or its place.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/target.h"

namespace tercel::cpu {

enum class Fold : uint8_t { Sum, Max, Min, Product };

/// out[r * width + i] = scale * the fold over k < length of in[r * repeat_stride + k * stride + i].
struct Folding {
  const float* in;
  float* out;
  size_t length;
  size_t stride;
  size_t width;
  size_t repeats = 1;
  size_t repeat_stride = 0;
  float scale = 1;
};

using FoldKernel = void (*)(const Folding&);

struct FoldKernels {
  /// Folds with a column in each lane.
  FoldKernel (*columns)(Fold);
  /// Folds contiguous rows: `stride` and `width` are 1.
  FoldKernel (*rows)(Fold);
  /// The softmax of each of `width` columns. `out` may be `in`.
  void (*softmax_columns)(const float* in, float* out, size_t length, size_t stride, size_t width);
  /// out[i] = the sum over k < depth of x[k] * matrix[k * stride + i].
  void (*weigh_rows)(const float* x, const float* matrix, size_t depth, size_t stride, float* out,
                     size_t count);
  /// out[i] = the sum over k < depth of x[k] * matrix[i * stride + k].
  void (*dot_rows)(const float* x, const float* matrix, size_t depth, size_t stride, float* out,
                   size_t count);
};

const FoldKernels& fold_kernels(Target target);

}  // namespace tercel::cpu
