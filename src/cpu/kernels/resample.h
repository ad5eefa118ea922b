// Kernels that resample one axis of a [length, width] matrix of floats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/kernels/target.h"

namespace tercel::cpu {

/// Row `o` of the output weighs the input rows `indices[i]`, for `i` from `o * count` up to
/// `(o + 1) * count`. A lone tap is a copy, whatever its weight.
struct Taps {
  size_t count = 1;
  std::vector<int64_t> indices;
  std::vector<float> weights;
};

/// The same for each float of the output, for rows too short to fill a vector.
struct LaneTaps {
  LaneTaps() = default;
  /// Both matrices must have fewer than 2^31 elements.
  LaneTaps(const Taps& taps, size_t length, size_t width, size_t lanes);

  size_t count = 0;
  size_t outputs = 0;
  /// For each vector and tap: the start of one vector of the input that holds all that the lanes
  /// read, and from which their indices count; or -1 if there is none.
  std::vector<int32_t> windows;
  /// For each vector, tap and lane.
  std::vector<int32_t> indices;
  std::vector<float> weights;
};

struct ResampleKernels {
  size_t lanes;
  /// Writes the output's rows from `first`, `out_stride` apart. `out` is the first of them.
  void (*rows)(const Taps& taps, const float* in, size_t width, size_t first, size_t count,
               float* out, size_t out_stride);
  /// Writes the whole output, with the same results.
  void (*narrow_rows)(const LaneTaps& taps, const float* in, float* out);
};

const ResampleKernels& resample_kernels(Target target);

}  // namespace tercel::cpu
