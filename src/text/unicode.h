// Characters of text that is known to be valid UTF-8, for the loops that visit every one.
#pragma once

#include <utf8proc.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tercel::text {

constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// The length in bytes of the character that starts with `lead`.
constexpr size_t character_length(char lead) {
  const auto byte = static_cast<uint8_t>(lead);
  return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0);
}

/// The character that starts at `position`.
inline int32_t character_at(std::string_view text, size_t position) {
  const auto bits = [&](size_t index) { return text[position + index] & 0x3F; };
  const auto lead = static_cast<uint8_t>(text[position]);
  if (lead < 0x80) return lead;
  if (lead < 0xE0) return (lead & 0x1F) << 6 | bits(1);
  if (lead < 0xF0) return (lead & 0x0F) << 12 | bits(1) << 6 | bits(2);
  return (lead & 0x07) << 18 | bits(1) << 12 | bits(2) << 6 | bits(3);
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
