#include "text/word_piece.h"

#include "base/error.h"

namespace tercel::text {
namespace {

std::vector<VocabularyEntry> continuations(std::span<const VocabularyEntry> entries,
                                           std::string_view prefix) {
  std::vector<VocabularyEntry> result;
  for (const auto& [token, id] : entries)
    if (token.starts_with(prefix)) result.push_back({token.substr(prefix.size()), id});
  return result;
}

class WordPiece final : public TokenModel {
 public:
  WordPiece(std::span<const VocabularyEntry> entries, const WordPieceSettings& settings)
      : tokens_(entries),
        continuations_(continuations(entries, settings.prefix)),
        longest_word_(settings.longest_word) {
    const auto unknown = tokens_.find(settings.unknown_token);
    if (!unknown)
      fail(ErrorCode::InvalidFile, "the vocabulary lacks its token for unknown words, {:?}",
           settings.unknown_token);
    unknown_ = *unknown;
    for (const VocabularyEntry& entry : entries) size_ = std::max(size_, entry.id + size_t{1});
  }

  void encode(std::string_view text, std::span<const Word> words,
              std::vector<Piece>& pieces) const override {
    pieces.clear();
    pieces.reserve(words.size() + words.size() / 4);
    for (uint32_t index = 0; index < words.size(); ++index) {
      const Word word = words[index];
      const size_t first = pieces.size();
      if (!is_too_long(text, word) && cut(text, word, index, pieces)) continue;
      pieces.resize(first);
      pieces.push_back({unknown_, index, word.begin, word.end});
    }
  }

  std::optional<int32_t> id_of(std::string_view token) const override {
    return tokens_.find(token);
  }

  size_t size() const override { return size_; }

 private:
  bool is_too_long(std::string_view text, Word word) const {
    const size_t bytes = word.end - word.begin;
    return bytes > longest_word_ &&
           bytes - std::ranges::count_if(text.substr(word.begin, bytes), is_continuation) >
               longest_word_;
  }

  /// Appends the pieces of a word. False if some part of it is in no token.
  bool cut(std::string_view text, Word word, uint32_t index, std::vector<Piece>& pieces) const {
    const Vocabulary* vocabulary = &tokens_;
    for (uint32_t begin = word.begin; begin < word.end; vocabulary = &continuations_) {
      const auto [id, length] = vocabulary->longest_prefix(text.substr(begin), word.end - begin);
      if (length == 0) return false;
      pieces.emplace_back() = {id, index, begin, begin + length};
      begin += length;
    }
    return true;
  }

  Vocabulary tokens_;
  Vocabulary continuations_;
  size_t longest_word_;
  int32_t unknown_ = 0;
  size_t size_ = 0;
};

}  // namespace

std::unique_ptr<TokenModel> make_word_piece(std::span<const VocabularyEntry> entries,
                                            const WordPieceSettings& settings) {
  return std::make_unique<WordPiece>(entries, settings);
}

}  // namespace tercel::text
