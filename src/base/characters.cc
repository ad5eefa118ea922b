#include "base/characters.h"

#include <utf8proc.h>

namespace tercel {
namespace {

bool category_within(char32_t code_point, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category >= first && category <= last;
}

bool is_cased(char32_t code_point) {
  return category_within(code_point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}

/// Unicode's Case_Ignorable, but for a few rare punctuation marks.
bool is_case_ignorable(char32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:·‘’").find(code_point) != std::u32string_view::npos;
}

bool starts_with_cased(std::string_view text) {
  for (size_t byte = 0; byte < text.size();) {
    const auto [code_point, length] = character_at(text, byte);
    if (!is_case_ignorable(code_point)) return is_cased(code_point);
    byte += length;
  }
  return false;
}

}  // namespace

Character character_at(std::string_view text, size_t byte) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const uint8_t*>(text.data()) + byte, text.size() - byte, &code_point);
  if (length <= 0) return {kReplacementCharacter, 1};
  return {static_cast<char32_t>(code_point), static_cast<size_t>(length)};
}

size_t character_start(std::string_view text, size_t byte) {
  while (byte > 0 && byte < text.size() && (text[byte] & 0xC0) == 0x80) --byte;
  return byte;
}

void append_character(std::string& text, char32_t code_point) {
  uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code_point, bytes));
}

bool is_space(char32_t code_point) {
  const utf8proc_property_t* property = utf8proc_get_property(code_point);
  return property->category == UTF8PROC_CATEGORY_ZS ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_B ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool is_alphanumeric(char32_t code_point) {
  return category_within(code_point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         category_within(code_point, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

std::string lowercase(std::string_view text) {
  std::string result;
  bool after_cased = false;
  for (size_t byte = 0; byte < text.size();) {
    const auto [code_point, length] = character_at(text, byte);
    byte += length;
    // Unicode's two special casings that hold in every language.
    if (code_point == U'İ')
      result += "i\u0307";
    else if (code_point == U'Σ' && after_cased && !starts_with_cased(text.substr(byte)))
      result += "ς";
    else
      append_character(result, utf8proc_tolower(code_point));
    if (!is_case_ignorable(code_point)) after_cased = is_cased(code_point);
  }
  return result;
}

}  // namespace tercel
