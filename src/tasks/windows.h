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

 private:
  size_t tokens_;
  size_t room_;
  size_t step_;
};

}  // namespace tercel
