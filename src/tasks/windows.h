#pragma once

#include <cstddef>

namespace tercel {

/// The tokens [begin, end) of a text.
struct TokenRange {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool operator==(const TokenRange&) const = default;
};

/// Overlapping windows that cover a text's tokens.
class Windows {
 public:
  /// Each window holds up to `room` tokens (at least 1) and shares `overlap` with the next. An
  /// overlap that would fill a window gives way to a smaller one, which still puts every span of
  /// up to `longest_span` tokens whole in some window if the room allows.
  Windows(size_t tokens, size_t room, size_t overlap, size_t longest_span);

  size_t size() const;
  TokenRange operator[](size_t index) const;
  /// Whether a window's opinion of one of its spans counts. Near a cut, a fragment of an answer
  /// looks like the whole, so such a span is left to a neighbour that sees more around it. Every
  /// span that some window holds counts in at least one.
  bool judges(size_t index, TokenRange span) const;

 private:
  /// 0 if the window lacks a part of `span`. Otherwise 1 more than the tokens between the span
  /// and the window's nearest cut, up to the longest span.
  size_t margin(size_t index, TokenRange span) const;

  size_t tokens_;
  size_t room_;
  size_t longest_span_;
  size_t step_;
};

}  // namespace tercel
