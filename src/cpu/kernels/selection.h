// Kernels that find floats by their values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/kernels/target.h"

namespace tercel::cpu {

/// The best `count` of `length` floats, best first. Of equals the earlier wins, and NaN is largest.
/// `length` is below 2^32, and `keys` has room for that many.
void top_k(const float* in, size_t length, bool largest, size_t count, float* values,
           int64_t* indices, uint64_t* keys);

/// A search of each column of a [length, stride] matrix for its first or `last` NaN, or else best
/// number. `length` is below 2^31.
struct ExtremeSearch {
  const float* in;
  size_t length;
  size_t stride;
  size_t columns;
  bool largest;
  bool last;
};

struct SelectionKernels {
  void (*find_extremes)(const ExtremeSearch& search, int64_t* rows);
  /// Greedy non-maximum suppression of boxes that are two lower and then two upper coordinates: the
  /// places of the first `limit` that no earlier one of those overlaps by more than `most_overlap`.
  std::vector<size_t> (*suppress)(std::span<const std::array<float, 4>> boxes, float most_overlap,
                                  size_t limit);
};

const SelectionKernels& selection_kernels(Target target);

}  // namespace tercel::cpu
