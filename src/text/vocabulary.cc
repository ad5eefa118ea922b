#include "text/vocabulary.h"

#include <bit>

namespace tercel::text {

Vocabulary::Vocabulary(std::span<const VocabularyEntry> entries)
    // At most half full.
    : slots_(std::bit_ceil(2 * entries.size() + 1)),
      mask_(slots_.size() - 1),
      filter_(mask_ / kSlotsPerFilterWord + 1),
      records_(1) {
  records_.reserve(entries.size() + 1);
  for (const auto& [token, id] : entries) {
    if (token.empty()) continue;
    const Head head = head_of(token);
    const uint64_t hash = hash_of(head, token);
    filter_[word_of(hash)] |= bits_in_word(hash);
    slots_[slot_of(head, token, hash)] = (hash & ~mask_) | records_.size();
    const auto length = static_cast<uint32_t>(token.size());
    if (length > sizeof head) tails_.emplace_back(token.substr(sizeof head));
    records_.push_back(
        {head, id,
         length > sizeof head ? static_cast<uint32_t>(sizeof head + tails_.size()) : length});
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
  return record.extent > sizeof(Head) &&
         tails_[record.extent - sizeof(Head) - 1] == token.substr(sizeof(Head));
}

}  // namespace tercel::text
