// Strided copies of elements of any size, which need no alignment.
#pragma once

#include <cstddef>

#include "cpu/kernels/loops.h"
#include "cpu/kernels/target.h"

namespace tercel::cpu {

/// Strides in bytes: the source's, which may be zero or negative, and then the target's.
using CopyLoops = Loops<2>;

struct CopyTile {
  const std::byte* from;
  std::byte* to;
  size_t element_bytes;
  CopyLoops::Axis rows;
  CopyLoops::Axis columns;
};

/// Copies a matrix that fits in the cache, on this thread.
using CopyKernel = void (*)(CopyTile tile);

CopyKernel copy_kernel(Target target);

/// Copies the elements that `loops` visit. It is fastest if they are in the target's order.
void copy_strided(CopyKernel kernel, CopyLoops loops, size_t element_bytes, const std::byte* from,
                  std::byte* to, size_t threads);

}  // namespace tercel::cpu
