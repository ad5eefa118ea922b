#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace tercel::cpu {

/// Memory for one model's packed weights. They lie end to end, so that huge pages cover them all.
class WeightMemory {
 public:
  /// Zeroed and aligned. Safe to call from several threads.
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  struct Chunk {
    std::shared_ptr<std::byte> memory;
    size_t used = 0;
  };

  std::mutex mutex_;
  size_t total_ = 0;
  // A chunk for each thread, since two that fault on one huge page would both clear it.
  std::map<std::thread::id, Chunk> chunks_;
};

}  // namespace tercel::cpu
