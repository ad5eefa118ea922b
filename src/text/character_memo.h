#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tercel::text {

/// Remembers a function of the characters that a text has used, which is far quicker to start than
/// a table of all Unicode and far quicker to read than Unicode's own. Safe to share between
/// threads.
class CharacterMemo {
 public:
  /// Results must be below this.
  static constexpr uint64_t kLimit = uint64_t{1} << 56;

  /// `compute(c)`, which must always be the same function.
  uint64_t get(int32_t c, const auto& compute) const {
    std::atomic<uint64_t>& entry = entries_[c % kSize];
    const uint64_t tag = (c / kSize + 1) * kLimit;
    if (const uint64_t known = entry.load(std::memory_order_relaxed) ^ tag; known < kLimit)
        [[likely]]
      return known;
    const uint64_t result = compute(c);
    entry.store(tag | result, std::memory_order_relaxed);
    return result;
  }

 private:
  /// The smallest power of two that leaves a tag of one byte.
  static constexpr size_t kSize = 8192;

  mutable std::vector<std::atomic<uint64_t>> entries_ = std::vector<std::atomic<uint64_t>>(kSize);
};

}  // namespace tercel::text
