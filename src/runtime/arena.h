#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace tercel {

/// Lays out blocks in one span of memory as they are born and die, each in the smallest gap that
/// holds it.
class ArenaPlan {
 public:
  void clear();
  /// The new block's offset, which is aligned.
  size_t allocate(size_t bytes);
  void release(size_t offset);
  /// The bytes that the blocks so far need.
  size_t size() const { return size_; }

 private:
  struct Block {
    size_t begin;
    size_t end;
  };

  std::vector<Block> live_;  // Sorted.
  size_t size_ = 0;
};

/// The memory of a run. It grows at once, and shrinks after several runs that needed far less.
class Arena {
 public:
  /// Memory for one run. What the last run left in it may be lost.
  std::byte* reserve(size_t bytes);
  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
  size_t small_runs_ = 0;
};

}  // namespace tercel
