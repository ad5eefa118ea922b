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

#include "text/unicode.h"

namespace tercel::text {

struct VocabularyEntry {
  std::string_view token;
  int32_t id;
};

/// A hash table from tokens to ids, for finding the longest token that a text starts with. It is
/// built in under a millisecond, where a trie takes many, and most words need one look-up.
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
  Match longest_prefix(std::string_view text, size_t limit) const {
    const Head head = head_of(text);
    for (size_t length = std::min<size_t>(limit, longest_[static_cast<uint8_t>(text[0])]);
         length > 0; --length) {
      if (length < limit && is_continuation(text[length])) continue;
      const std::string_view token(text.data(), length);
      const Head key = cut(head, length);
      const uint32_t slot = slots_[slot_of(key, token, hash_of(key, token))];
      if (slot != 0) return {records_[slot & mask_].id, static_cast<uint32_t>(length)};
    }
    return {};
  }

 private:
  /// The first bytes of a token, with zeros after its end. Few tokens are longer.
  using Head = std::array<uint64_t, 2>;

  struct Record {
    Head head;
    int32_t id;
    uint32_t length;
    /// Where the bytes after the head are in `tails_`.
    size_t tail;
  };

  static Head head_of(std::string_view text) {
    Head head{};
    if (text.size() >= sizeof head) {
      std::memcpy(&head, text.data(), sizeof head);
    } else {
      std::memcpy(&head, text.data(), text.size());
    }
    return head;
  }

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

  static uint32_t hash_of(const Head& head, std::string_view token) {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    uint64_t hash = head[0] * kOdd + head[1];
    for (size_t i = sizeof head; i < token.size(); ++i) hash = hash * kOdd + token[i];
    return ((hash ^ (hash >> 32)) * kOdd) >> 32;
  }

  /// The slot that holds `token`, or else the empty one where it belongs.
  size_t slot_of(const Head& head, std::string_view token, uint32_t hash) const {
    for (size_t index = hash & mask_;; index = (index + 1) & mask_) {
      const uint32_t slot = slots_[index];
      if (slot == 0) return index;
      if ((slot ^ hash) > mask_) continue;
      const Record& record = records_[slot & mask_];
      if (record.head[0] == head[0] && record.head[1] == head[1] && record.length == token.size() &&
          (token.size() <= sizeof head || has_tail(record, token)))
        return index;
    }
  }

  bool has_tail(const Record& record, std::string_view token) const;

  /// 0, or a record's index in the bits of `mask_` and its hash in the others, so that a miss
  /// reads no record.
  std::vector<uint32_t> slots_;
  uint32_t mask_;
  /// From index 1, in the order of the file, which keeps the frequent tokens together.
  std::vector<Record> records_;
  std::string tails_;
  /// The length of the longest token, by its first byte.
  std::array<uint32_t, 256> longest_{};
};

}  // namespace tercel::text
