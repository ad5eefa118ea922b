#include "text/vocabulary.h"

#include <bit>

namespace tercel::text {

Vocabulary::Vocabulary(std::span<const VocabularyEntry> entries)
    // At most a quarter full, so that most misses end at their first slot.
    : slots_(std::bit_ceil(4 * entries.size() + 1)), mask_(slots_.size() - 1), records_(1) {
  records_.reserve(entries.size() + 1);
  for (const auto& [token, id] : entries) {
    if (token.empty()) continue;
    const Head head = head_of(token);
    const uint32_t hash = hash_of(head, token);
    slots_[slot_of(head, token, hash)] = (hash & ~mask_) | records_.size();
    const auto length = static_cast<uint32_t>(token.size());
    records_.push_back({head, id, length, tails_.size()});
    if (length > sizeof head) tails_ += token.substr(sizeof head);
    uint32_t& longest = longest_[static_cast<uint8_t>(token[0])];
    longest = std::max(longest, length);
  }
}

std::optional<int32_t> Vocabulary::find(std::string_view token) const {
  if (token.empty()) return std::nullopt;
  const Match match = longest_prefix(token, token.size());
  if (match.length != token.size()) return std::nullopt;
  return match.id;
}

bool Vocabulary::has_tail(const Record& record, std::string_view token) const {
  return std::string_view(tails_).substr(record.tail).starts_with(token.substr(sizeof(Head)));
}

}  // namespace tercel::text
