#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/lanes.h"

namespace tercel::text {

struct VocabularyEntry {
  std::string_view token;
  int32_t id;
};

/// A hash table from tokens to ids, for finding the longest token that a text starts with. It is
/// far quicker to build than a trie, and most words need one look-up.
class Vocabulary {
 public:
  struct Match {
    int32_t id = 0;
    /// 0 if no token matches.
    uint32_t length = 0;
  };

  /// Of two entries for one token the later counts. An empty token matches nothing.
  explicit Vocabulary(std::span<const VocabularyEntry> entries);

  std::optional<int32_t> find(std::string_view token) const;

  /// Whether some token starts with this byte.
  bool may_start(char byte) const { return longest_[static_cast<uint8_t>(byte)] != 0; }

  /// The longest token of at most `limit` bytes that `text` starts with; 0 < limit <= text.size().
  /// It is fastest if `text` goes on past the limit.
  [[gnu::always_inline]] Match longest_prefix(std::string_view text, size_t limit) const {
    const Head head = head_of(text);
    for (size_t length = std::min<size_t>(limit, longest_[static_cast<uint8_t>(text[0])]);
         length > 0; --length) {
      const std::string_view token = text.substr(0, length);
      const Head key = cut(head, length);
      const uint64_t hash = hash_of(key, token);
      if ((filter_[word_of(hash)] & bits_in_word(hash)) != bits_in_word(hash)) continue;
      const uint32_t slot = slots_[slot_of(key, token, hash)];
      if (slot != 0) return {records_[slot & mask_].id, static_cast<uint32_t>(length)};
    }
    return {};
  }

  /// A quick look-up in two steps, which finds most tokens. The first has no branch on what it
  /// reads, so the cache misses of several calls overlap. The token is the first `length` bytes.
  uint32_t guess(std::string_view text, size_t length) const {
    const uint32_t record = slots_[hash_of(cut(head_of(text), length), {}) & mask_] & mask_;
    __builtin_prefetch(&records_[record]);
    return record;
  }
  std::optional<int32_t> confirm(uint32_t guessed, std::string_view text, size_t length) const {
    const Record& record = records_[guessed];
    const Head head = cut(head_of(text), length);
    if (((record.head[0] ^ head[0]) | (record.head[1] ^ head[1]) | (record.extent ^ length)) != 0 ||
        length > sizeof head)
      return std::nullopt;
    return record.id;
  }

 private:
  /// The first bytes of a token, with zeros after its end. Few tokens are longer.
  using Head = std::array<uint64_t, 2>;

  static constexpr size_t kSlotsPerFilterWord = 8;

  struct Record {
    Head head;
    int32_t id;
    /// Up to the size of a head, the length. Above, the tail is tails_[extent - sizeof head - 1].
    uint32_t extent;
  };

  static Head head_of(std::string_view text) { return std::bit_cast<Head>(load_lanes(text)); }

  static Head cut(const Head& head, size_t length) {
    static constexpr auto kOnesThenZeros = [] {
      std::array<uint8_t, 2 * sizeof(Head)> bytes{};
      std::fill_n(bytes.begin(), sizeof(Head), 0xFF);
      return bytes;
    }();
    Head mask;
    std::memcpy(&mask, &kOnesThenZeros[sizeof mask - std::min(length, sizeof mask)], sizeof mask);
    return {head[0] & mask[0], head[1] & mask[1]};
  }

  static uint64_t hash_of(const Head& head, std::string_view token) {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    uint64_t hash = head[0] * kOdd + head[1];
    for (size_t i = sizeof head; i < token.size(); ++i) hash = hash * kOdd + token[i];
    return std::rotr((hash ^ (hash >> 32)) * kOdd, 32);
  }

  size_t word_of(uint64_t hash) const { return (hash & mask_) / kSlotsPerFilterWord; }
  static uint64_t bits_in_word(uint64_t hash) {
    return uint64_t{1} << (hash >> 20 & 63) | uint64_t{1} << (hash >> 26 & 63);
  }

  /// The slot that holds `token`, or else the empty one where it belongs.
  size_t slot_of(const Head& head, std::string_view token, uint32_t hash) const {
    for (size_t index = hash & mask_;; index = (index + 1) & mask_) {
      const uint32_t slot = slots_[index];
      if (slot == 0) return index;
      if ((slot ^ hash) > mask_) continue;
      const Record& record = records_[slot & mask_];
      if (record.head[0] == head[0] && record.head[1] == head[1] &&
          (token.size() <= sizeof head ? record.extent == token.size() : has_tail(record, token)))
        return index;
    }
  }

  bool has_tail(const Record& record, std::string_view token) const;

  /// 0, or a record's index in the bits of `mask_` and its hash in the others, so that a miss
  /// reads no record.
  std::vector<uint32_t> slots_;
  uint32_t mask_;
  /// A Bloom filter. It turns away nearly every miss with a branch that the processor predicts.
  std::vector<uint64_t> filter_;
  /// From index 1, in the order of the file, which keeps the frequent tokens together.
  std::vector<Record> records_;
  std::vector<std::string> tails_;
  /// The length of the longest token, by its first byte.
  std::array<uint32_t, 256> longest_{};
};

}  // namespace tercel::text
