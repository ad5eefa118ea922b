#pragma once

#include <memory>

#include "text/stages.h"
#include "text/vocabulary.h"

namespace tercel::text {

struct WordPieceSettings {
  std::string unknown_token = "[UNK]";
  /// Starts each token that continues a word.
  std::string prefix = "##";
  /// In characters. A longer word is unknown.
  size_t longest_word = 100;
};

/// Cuts each word greedily into the longest tokens. A word that cannot be cut is one unknown token.
/// Throws if `entries` lacks that token.
std::unique_ptr<TokenModel> make_word_piece(std::span<const VocabularyEntry> entries,
                                            const WordPieceSettings& settings);

}  // namespace tercel::text
