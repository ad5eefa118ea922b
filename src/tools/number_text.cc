#include "tools/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/error.h"

namespace tercel::tools {
namespace {

constexpr std::string_view kSpaces = " \t\v\f";
constexpr size_t kMostShownBytes = 40;

// Removes the text up to and including the first of `ends`, and returns what came before that.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view part = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

template <class T>
bool parse_whole(std::string_view word, T& value) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end();
}

// Returns false unless `word` is a number that `type` holds, exactly or, for floats, rounded.
bool store(std::string_view word, ElementType type, void* target) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  if (type == ElementType::Int64 && parse_whole(word, *static_cast<int64_t*>(target))) return true;
  if (type == ElementType::UInt64 && parse_whole(word, *static_cast<uint64_t*>(target)))
    return true;
  double value = 0;
  if (!parse_whole(word, value)) return false;
  double stored = 0;
  convert(ElementType::Float64, &value, type, target, 1);
  convert(type, target, ElementType::Float64, &stored, 1);
  // NumPy writes integers as 1.0e+00. Beyond 2^53, that form may have been rounded.
  return is_floating(type) ? std::isfinite(stored) == std::isfinite(value)
                           : stored == value && std::abs(value) < 0x1p53;
}

}  // namespace

Numbers parse_numbers(std::string_view text, ElementType type) {
  std::vector<std::byte> bytes;
  size_t count = 0;
  size_t rows = 0;
  bool even = true;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view whole_line = take_until(text, "\n");
    const size_t before = count;
    for (std::string_view line = take_until(whole_line, "#"); !line.empty();) {
      const std::string_view word = take_until(line, kSpaces);
      if (word.empty()) continue;
      bytes.resize(++count * size_of(type));
      if (!store(word, type, &*(bytes.end() - size_of(type)))) {
        fail(ErrorCode::InvalidFile,
             "line {}: expected {} numbers with white space between them, got {:?}", number,
             name_of(type), word.substr(0, kMostShownBytes));
      }
    }
    if (count == before) continue;
    even = even && (count - before) * rows == before;
    ++rows;
  }
  return {Tensor::copy_of(type, {static_cast<int64_t>(count)}, bytes),
          even ? std::optional(rows) : std::nullopt};
}

}  // namespace tercel::tools
