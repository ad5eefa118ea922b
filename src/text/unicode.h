// Characters of text that is known to be valid UTF-8.
#pragma once

#include <utf8proc.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tercel::text {

constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// The length in bytes of the character that starts with `lead`.
constexpr size_t character_length(char lead) {
  const auto byte = static_cast<uint8_t>(lead);
  return byte < 0xC0 ? 1 : std::countl_one(byte);
}

/// The character that starts at `position`.
inline int32_t character_at(std::string_view text, size_t position) {
  utf8proc_int32_t character = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()) + position, text.size() - position,
                   &character);
  return character;
}

/// Where the character that ends at `position` starts.
inline size_t previous_character(std::string_view text, size_t position) {
  do --position;
  while (is_continuation(text[position]));
  return position;
}

/// Unicode's White_Space property.
constexpr bool is_white_space(int32_t c) {
  return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0xA0 || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F || c == 0x205F ||
         c == 0x3000;
}

}  // namespace tercel::text
