#include "base/memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/shape.h"

namespace tercel {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

[[noreturn]] void out_of_memory(size_t bytes) {
  fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes", bytes);
}

}  // namespace

std::shared_ptr<std::byte> allocate_zeroed(size_t bytes) {
  if (bytes < kHugePage) {
    void* block = std::aligned_alloc(kAlignment, round_up(bytes + (bytes == 0), kAlignment));
    if (block == nullptr) out_of_memory(bytes);
    return {static_cast<std::byte*>(std::memset(block, 0, bytes)), std::free};
  }
  // The spare huge page lets the block start on a boundary. Untouched pages cost nothing.
  const size_t length = bytes + kHugePage;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) out_of_memory(bytes);
  void* start = mapping;
  size_t space = length;
  std::align(kHugePage, bytes, start, space);
  madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(mapping, length); }};
}

}  // namespace tercel
