// Helpers for showing text and its offsets.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tercel/tokenizer.h"

namespace tercel {

/// Turns byte offsets into a UTF-8 text into code point offsets. A call takes time in proportion
/// to the distance from the offset before. The text must outlive the counter.
class CodePointCounter {
 public:
  explicit CodePointCounter(std::string_view text) : text_(text) {}

  /// The number of code points in the first `byte` bytes.
  size_t before(size_t byte);

 private:
  std::string_view text_;
  size_t byte_ = 0;
  size_t count_ = 0;
};

/// `text` as one line that a terminal will only display. Each run of white space becomes a space.
/// Control characters, direction overrides and bytes that are not UTF-8 become U+FFFD.
std::string printable(std::string_view text);

/// The sentence or sentences that hold a span.
struct Excerpt {
  TextSpan span;
  /// Whether the sentence goes on beyond that end of the excerpt.
  bool cut_before = false;
  bool cut_after = false;
};

/// Widens `span` to the ends of its sentence in `text`, by at most `reach` bytes on each side.
Excerpt sentence_around(std::string_view text, TextSpan span, size_t reach = 240);

}  // namespace tercel
