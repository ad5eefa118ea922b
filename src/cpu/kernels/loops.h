// Walks over tensors, and the sharing of such walks between threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/shape.h"
#include "base/thread_pool.h"

namespace tercel::cpu {

/// Fewer elements than this cost more to hand to another thread than to do.
inline constexpr size_t kTaskElements = 8192;

/// Calls `body(first, count, seat)` for runs of `items`, each of which has that many `elements`.
inline void for_runs(size_t threads, size_t items, size_t elements,
                     FunctionRef<void(size_t first, size_t count, size_t seat)> body) {
  const size_t run = divide_up(kTaskElements, std::max<size_t>(1, elements));
  parallel_for(threads, divide_up(items, run), [&](size_t task, size_t seat) {
    body(task * run, std::min(run, items - task * run), seat);
  });
}

/// The elements between neighbours along an axis of a dense tensor that is broadcast to `rank`.
inline ptrdiff_t stride_along(std::span<const int64_t> shape, size_t axis, size_t rank) {
  if (axis + shape.size() < rank || shape[axis + shape.size() - rank] == 1) return 0;
  ptrdiff_t stride = 1;
  for (const int64_t size : shape.last(rank - axis - 1)) stride *= size;
  return stride;
}

/// Nested loops that step through several tensors at once, with as few axes as can describe them.
template <size_t kTensors>
struct Loops {
  using Offsets = std::array<ptrdiff_t, kTensors>;

  struct Axis {
    size_t size = 1;
    Offsets strides{};
  };

  /// Adds a loop inside the others.
  void add(size_t size, const Offsets& strides) {
    if (size == 1) return;
    bool continues = rank > 0;
    for (size_t i = 0; continues && i < kTensors; ++i)
      continues = axes[rank - 1].strides[i] == strides[i] * static_cast<ptrdiff_t>(size);
    if (continues) size *= axes[--rank].size;
    axes.at(rank++) = {size, strides};
  }

  Axis take(size_t index) {
    const Axis axis = axes[index];
    std::copy(axes.begin() + index + 1, axes.begin() + rank--, axes.begin() + index);
    return axis;
  }
  /// Of size 1 if there is none.
  Axis take_innermost() { return rank == 0 ? Axis() : take(rank - 1); }

  size_t turns() const {
    size_t count = 1;
    for (size_t i = 0; i < rank; ++i) count *= axes[i].size;
    return count;
  }

  Offsets offsets(size_t turn) const {
    Offsets result{};
    for (size_t axis = rank; axis-- > 0; turn /= axes[axis].size) {
      const ptrdiff_t index = turn % axes[axis].size;
      for (size_t i = 0; i < kTensors; ++i) result[i] += index * axes[axis].strides[i];
    }
    return result;
  }

  std::array<Axis, 16> axes;
  size_t rank = 0;
};

/// `size` items cut into blocks of `step`.
struct Blocks {
  size_t size;
  size_t step;

  size_t count() const { return divide_up(size, step); }
  size_t first(size_t block) const { return block * step; }
  size_t size_of(size_t block) const { return std::min(step, size - block * step); }
};

/// Cuts `size` elements into [length, width] matrices, and calls `body(matrix, first, count)` for
/// blocks of their columns.
template <class Body>
void for_column_blocks(size_t threads, size_t size, size_t length, size_t width, const Body& body) {
  const Blocks columns{width, std::min<size_t>(width, 256)};
  const size_t blocks = columns.count();
  for_runs(threads, size / length / width * blocks, length * columns.step,
           [&](size_t first, size_t count, size_t) {
             for (size_t item = first; item < first + count; ++item)
               body(item / blocks, columns.first(item % blocks), columns.size_of(item % blocks));
           });
}

}  // namespace tercel::cpu
