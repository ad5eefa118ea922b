#include "text/word_piece.h"

#include <array>

#include "base/error.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

constexpr size_t kBatchWords = 64;

/// `substr` without its check.
std::string_view rest(std::string_view text, size_t begin) {
  text.remove_prefix(begin);
  return text;
}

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

  std::span<const Piece> encode(std::string_view text, std::span<const Word> words,
                                Buffer<Piece>& memory) const override {
    size_t count = 0;
    std::array<uint32_t, kBatchWords> guesses;
    for (uint32_t first = 0; first < words.size(); first += kBatchWords) {
      const auto batch = words.subspan(first, std::min(kBatchWords, words.size() - first));
      Piece* pieces = memory.room_for(count + batch.size());
      for (uint32_t i = 0; i < batch.size(); ++i)
        guesses[i] = tokens_.guess(rest(text, batch[i].begin), batch[i].end - batch[i].begin);
      for (uint32_t i = 0; i < batch.size(); ++i) {
        const auto [begin, end] = batch[i];
        const auto id = tokens_.confirm(guesses[i], rest(text, begin), end - begin);
        if (id && end - begin <= longest_word_) [[likely]] {
          pieces[count++] = {*id, first + i, begin, end};
          continue;
        }
        // Each piece has a character, and a word with too many is one piece.
        pieces =
            memory.room_for(count + batch.size() + std::min<size_t>(end - begin, longest_word_));
        count += cut(text, batch[i], first + i, pieces + count);
      }
    }
    return {memory.room_for(count), count};
  }

  std::optional<int32_t> id_of(std::string_view token) const override {
    return tokens_.find(token);
  }

  size_t size() const override { return size_; }

 private:
  /// Writes the pieces of a word, and returns their number.
  [[gnu::noinline]] size_t cut(std::string_view text, Word word, uint32_t index,
                               Piece* pieces) const {
    const auto unknown = [&] {
      *pieces = {unknown_, index, word.begin, word.end};
      return 1;
    };
    const std::string_view bytes = text.substr(word.begin, word.end - word.begin);
    if (bytes.size() > longest_word_ &&
        bytes.size() - std::ranges::count_if(bytes, is_continuation) > longest_word_)
      return unknown();
    const Vocabulary* vocabulary = &tokens_;
    size_t count = 0;
    for (uint32_t begin = word.begin; begin < word.end; vocabulary = &continuations_) {
      const auto [id, length] = vocabulary->longest_prefix(rest(text, begin), word.end - begin);
      if (length == 0) return unknown();
      pieces[count++] = {id, index, begin, begin + length};
      begin += length;
    }
    return count;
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
