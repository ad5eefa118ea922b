// UTF-8 text, one character at a time.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tercel {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

struct Character {
  char32_t code_point;
  /// In bytes.
  size_t length;
};

/// The character that starts at a byte of `text`. A byte that is not UTF-8 reads as U+FFFD.
Character character_at(std::string_view text, size_t byte);
/// The start of the character that holds a byte of `text`; `byte` may be the end of the text.
size_t character_start(std::string_view text, size_t byte);
void append_character(std::string& text, char32_t code_point);

// These three follow Python's str methods, in which the field's reference scripts are written.

bool is_space(char32_t code_point);
bool is_alphanumeric(char32_t code_point);
std::string lowercase(std::string_view text);

}  // namespace tercel
