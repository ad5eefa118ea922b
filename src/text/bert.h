// The stages that prepare text for BERT's WordPiece.
#pragma once

#include <memory>
#include <optional>

#include "text/stages.h"

namespace tercel::text {

/// The steps, in their order. With none of them the text stays as it is.
struct BertNormalization {
  /// Drop control characters and U+FFFD, and turn all white space into spaces.
  bool clean = false;
  /// Put a space on each side of a Chinese character.
  bool space_chinese = false;
  /// Decompose (NFD) and drop the non-spacing marks. Follows `lowercase` unless it is set.
  std::optional<bool> strip_accents;
  bool lowercase = false;
};

std::unique_ptr<Normalizer> make_bert_normalizer(const BertNormalization& steps);

/// Splits at white space, and makes each punctuation mark a word.
std::unique_ptr<PreTokenizer> make_bert_pre_tokenizer();

}  // namespace tercel::text
