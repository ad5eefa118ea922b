#include "runtime/arena.h"

#include <algorithm>

#include "base/memory.h"
#include "base/shape.h"

namespace tercel {

void ArenaPlan::clear() {
  live_.clear();
  size_ = 0;
}

size_t ArenaPlan::allocate(size_t bytes) {
  // An empty block takes room too, so that an offset identifies its block.
  bytes = round_up(std::max<size_t>(bytes, 1), kAlignment);
  auto best = live_.end();
  size_t best_gap = SIZE_MAX;
  size_t previous_end = 0;
  for (auto block = live_.begin(); block != live_.end(); previous_end = block++->end) {
    const size_t gap = block->begin - previous_end;
    if (gap >= bytes && gap < best_gap) {
      best = block;
      best_gap = gap;
    }
  }
  const size_t offset = best == live_.begin() ? 0 : std::prev(best)->end;
  live_.insert(best, {offset, offset + bytes});
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void ArenaPlan::release(size_t offset) {
  live_.erase(std::ranges::lower_bound(live_, offset, {}, &Block::begin));
}

std::byte* Arena::reserve(size_t bytes) {
  constexpr size_t kSmallRunsBeforeShrinking = 16;
  small_runs_ = bytes < capacity_ / 4 ? small_runs_ + 1 : 0;
  if (!memory_ || bytes > capacity_ || small_runs_ >= kSmallRunsBeforeShrinking) {
    *this = {};
    // The headroom spares a reallocation for each slightly longer input, and is free until used.
    memory_ = allocate_zeroed(bytes + bytes / 2);
    capacity_ = bytes + bytes / 2;
  }
  return memory_.get();
}

}  // namespace tercel
