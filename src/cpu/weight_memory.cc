#include "cpu/weight_memory.h"

#include "base/memory.h"
#include "base/shape.h"

namespace tercel::cpu {

std::shared_ptr<std::byte> WeightMemory::allocate(size_t bytes) {
  constexpr size_t kSmallModel = size_t{1} << 20;
  constexpr size_t kChunk = size_t{128} << 20;  // Only the pages in use are ever resident.
  bytes = round_up(bytes, kAlignment);
  const std::scoped_lock lock(mutex_);
  total_ += bytes;
  if (total_ < kSmallModel || bytes > kChunk / 4) return allocate_zeroed(bytes);
  Chunk& chunk = chunks_[std::this_thread::get_id()];
  if (!chunk.memory || chunk.used + bytes > kChunk) chunk = {allocate_zeroed(kChunk)};
  chunk.used += bytes;
  return {chunk.memory, chunk.memory.get() + chunk.used - bytes};
}

}  // namespace tercel::cpu
