#include "text/added_tokens.h"

#include "text/unicode.h"

namespace tercel::text {
namespace {

std::vector<VocabularyEntry> numbered(const std::vector<AddedToken>& tokens) {
  std::vector<VocabularyEntry> entries;
  entries.reserve(tokens.size());
  for (const AddedToken& token : tokens)
    entries.push_back({token.content, static_cast<int32_t>(entries.size())});
  return entries;
}

/// What \w matches in a Unicode regular expression.
bool is_word_character(int32_t c) {
  const utf8proc_category_t category = utf8proc_category(c);
  const bool joiner = c == 0x200C || c == 0x200D;
  const bool enclosed_letter = (c >= 0x24B6 && c <= 0x24E9) || (c >= 0x1F130 && c <= 0x1F149) ||
                               (c >= 0x1F150 && c <= 0x1F169) || (c >= 0x1F170 && c <= 0x1F189);
  // Letters, marks, decimal digits and letter-like numbers are adjacent categories.
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || joiner || enclosed_letter;
}

int32_t character_before(std::string_view text, size_t position) {
  return character_at(text, previous_character(text, position));
}

bool stands_alone(std::string_view text, TextSpan span) {
  return (span.begin == 0 || !is_word_character(character_before(text, span.begin))) &&
         (span.end == text.size() || !is_word_character(character_at(text, span.end)));
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens)
    : tokens_(std::move(tokens)), index_(numbered(tokens_)) {
  if (!tokens_.empty() && std::ranges::all_of(tokens_, [&](const AddedToken& token) {
        return token.content[0] == tokens_[0].content[0];
      }))
    common_start_ = tokens_[0].content[0];
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, size_t from) const {
  if (tokens_.empty()) return std::nullopt;
  for (size_t position = from; (position = next_candidate(text, position)) < text.size();) {
    const auto [index, length] =
        index_.longest_prefix(text.substr(position), text.size() - position);
    const AddedToken& token = tokens_[index];
    TextSpan span{position, position + length};
    position += std::max(length, 1U);
    if (length == 0 || (token.single_word && !stands_alone(text, span))) continue;
    while (token.strip_left && span.begin > from &&
           is_white_space(character_before(text, span.begin)))
      span.begin = previous_character(text, span.begin);
    while (token.strip_right && span.end < text.size() &&
           is_white_space(character_at(text, span.end)))
      span.end += character_length(text[span.end]);
    return Match{token.id, span};
  }
  return std::nullopt;
}

size_t AddedTokens::next_candidate(std::string_view text, size_t from) const {
  if (common_start_) return std::min(text.find(*common_start_, from), text.size());
  while (from < text.size() && !index_.may_start(text[from])) ++from;
  return from;
}

}  // namespace tercel::text
