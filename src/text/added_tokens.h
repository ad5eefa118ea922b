#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/tokenizer.h"
#include "text/vocabulary.h"

namespace tercel::text {

/// A token, such as [MASK], that is found in the text before the model sees it.
struct AddedToken {
  std::string content;
  int32_t id = 0;
  /// Whether it is looked for after normalisation, and not in the original text.
  bool normalized = false;
  /// Whether it counts only with no word character beside it.
  bool single_word = false;
  /// Whether it takes in the white space on that side.
  bool strip_left = false;
  bool strip_right = false;
};

/// Finds added tokens in a text: the leftmost first, and of those the longest.
class AddedTokens {
 public:
  struct Match {
    int32_t id;
    TextSpan span;
  };

  explicit AddedTokens(std::vector<AddedToken> tokens);

  /// The first token at or after the byte `from`.
  std::optional<Match> find(std::string_view text, size_t from) const;

 private:
  /// The first position at or after `from` where a token may start, or the end of the text.
  size_t next_candidate(std::string_view text, size_t from) const;

  std::vector<AddedToken> tokens_;
  /// From content to an index into `tokens_`.
  Vocabulary index_;
  /// The first byte of all the tokens if they share it, as BERT's do.
  std::optional<char> common_start_;
};

}  // namespace tercel::text
