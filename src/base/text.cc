#include "tercel/text.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/characters.h"

namespace tercel {
namespace {

bool steers_terminal(char32_t code_point) {
  return utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC ||
         (code_point >= 0x202A && code_point <= 0x202E) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

bool is_one_of(char32_t code_point, std::u32string_view set) {
  return set.find(code_point) != std::u32string_view::npos;
}

/// Whether `text` ends with an initial or a title, as "U.S" and "Mr" do.
bool ends_with_abbreviation(std::string_view text) {
  const size_t letters =
      text.size() - (text.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);  // npos + 1 is 0.
  if (letters > 1 || letters == text.size()) return false;
  const size_t initial = text.size() - letters - 1;
  return text[initial] >= 'A' && text[initial] <= 'Z' &&
         (initial == 0 || is_one_of(text[initial - 1], U" \n.("));
}

/// The white space, possibly none, between a sentence that ends at the character at `byte` and the
/// next. Both ends are 0 if no sentence ends there.
TextSpan sentence_break(std::string_view text, size_t byte) {
  const auto [mark, length] = character_at(text, byte);
  if (!is_one_of(mark, U".!?؟।。！？\n")) return {};
  const auto skip = [&](size_t from, auto&& predicate) {
    while (from < text.size() && predicate(character_at(text, from).code_point))
      from += character_at(text, from).length;
    return from;
  };
  if (mark == '\n') {
    // A single line end may be only where the text was wrapped.
    const size_t next = skip(byte, is_space);
    return std::ranges::count(text.substr(byte, next - byte), '\n') > 1 ? TextSpan{byte, next}
                                                                        : TextSpan{};
  }
  const size_t end =
      skip(byte + length, [](char32_t c) { return is_one_of(c, U"\"')]”’»」』）"); });
  const size_t next = skip(end, is_space);
  const bool goes_on =
      mark < 0x80 && next < text.size() &&
      (next == end ||
       utf8proc_category(character_at(text, next).code_point) == UTF8PROC_CATEGORY_LL ||
       (mark == '.' && ends_with_abbreviation(text.substr(0, byte))));
  return goes_on ? TextSpan{} : TextSpan{end, next};
}

}  // namespace

size_t CodePointCounter::before(size_t byte) {
  const auto starts_character = [&](size_t index) { return (text_[index] & 0xC0) != 0x80; };
  byte = std::min(byte, text_.size());
  while (byte_ < byte) count_ += starts_character(byte_++);
  while (byte_ > byte) count_ -= starts_character(--byte_);
  return count_;
}

std::string printable(std::string_view text) {
  std::string result;
  for (size_t byte = 0; byte < text.size();) {
    const auto [code_point, length] = character_at(text, byte);
    byte += length;
    if (!is_space(code_point))
      append_character(result, steers_terminal(code_point) ? kReplacementCharacter : code_point);
    else if (!result.ends_with(' '))
      result += ' ';
  }
  return result;
}

Excerpt sentence_around(std::string_view text, TextSpan span, size_t reach) {
  span.end = std::min(span.end, text.size());
  span.begin = std::min(span.begin, span.end);
  const size_t first = character_start(text, span.begin - std::min(reach, span.begin));
  const size_t last = character_start(text, span.end + std::min(reach, text.size() - span.end));
  Excerpt excerpt{{first, last}, first > 0, last < text.size()};
  for (size_t byte = first; byte < last; byte += character_at(text, byte).length) {
    const TextSpan gap = sentence_break(text, byte);
    if (gap.end == 0) continue;
    if (gap.end <= span.begin) {
      excerpt.span.begin = gap.end;
      excerpt.cut_before = false;
    } else if (gap.begin >= span.end) {
      excerpt.span.end = std::min(gap.begin, last);
      excerpt.cut_after = false;
      break;
    }
  }
  return excerpt;
}

}  // namespace tercel
