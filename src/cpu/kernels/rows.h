// Kernels that make a pass over rows of floats. None reads or writes past the elements named, and
// an element's result does not depend on where in memory its row lies.
#pragma once

#include <cstddef>
#include <string_view>

#include "cpu/kernels/target.h"

namespace tercel::cpu {

/// Applies a function to `rows` rows of `columns` elements, `stride` apart. `out` may be `in`.
using UnaryKernel = void (*)(const float* in, float* out, size_t rows, size_t columns,
                             size_t stride);
/// A function that has up to two parameters, such as Clip's bounds. `out` may be `in`.
using ParametricKernel = void (*)(const float* in, float first, float second, float* out,
                                  size_t count);
/// out[i] = a[i] op b[i]. `out` may be `a` or `b`.
using BinaryKernel = void (*)(const float* a, const float* b, float* out, size_t count);

struct RowKernels {
  /// The kernel of the element-wise operator of that name, or null.
  UnaryKernel (*unary)(std::string_view op);
  ParametricKernel (*parametric)(std::string_view op);
  BinaryKernel (*binary)(std::string_view op);
  /// out = softmax(in * scale + bias). `bias` may be null, and `out` may be `in`.
  void (*softmax)(const float* in, float scale, const float* bias, float* out, size_t count);
  /// out = normalised(in + residual) * scale + bias. `residual`, `scale` and `bias` may be null.
  void (*layer_norm)(const float* in, const float* residual, const float* scale, const float* bias,
                     float epsilon, bool centred, float* out, size_t count);
  /// Does that many operations as fast as the CPU can, to measure its peak.
  float (*multiply_add_in_registers)(size_t operations);
};

const RowKernels& row_kernels(Target target);

}  // namespace tercel::cpu
