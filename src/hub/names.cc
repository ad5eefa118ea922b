#include "hub/names.h"

#include <algorithm>

namespace tercel::hub {
namespace {

constexpr std::string_view kNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
constexpr size_t kLongestName = 96;
constexpr auto kNowhere = std::string_view::npos;

/// The Hub's rule for each half of a name. "--" stands for the slash in the cache.
bool is_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestName &&
         text.find_first_not_of(kNameCharacters) == kNowhere && trim(text, "-.") == text &&
         text.find("--") == kNowhere && text.find("..") == kNowhere;
}

}  // namespace

std::optional<ModelName> parse_model_name(std::string_view text) {
  const size_t at = text.find('@');
  const std::string_view repository = text.substr(0, at);
  const std::string_view revision = at == kNowhere ? "main" : text.substr(at + 1);
  const size_t slash = repository.find('/');
  if (slash == kNowhere || !is_name(repository.substr(0, slash)) ||
      !is_name(repository.substr(slash + 1)) || !is_inner_path(revision))
    return std::nullopt;
  return ModelName{std::string(repository), std::string(revision)};
}

bool is_inner_path(std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == 0x7F || c == '\\'; }))
    return false;
  while (true) {
    const std::string_view part = name.substr(0, name.find('/'));
    if (part.empty() || part == "." || part == "..") return false;
    if (part.size() == name.size()) return true;
    name.remove_prefix(part.size() + 1);
  }
}

bool is_hexadecimal(std::string_view text, size_t count) {
  return text.size() == count && text.find_first_not_of("0123456789abcdef") == kNowhere;
}

bool is_commit(std::string_view text) { return is_hexadecimal(text, 40); }

bool is_etag(std::string_view text) { return is_name(text) && text.find('.') == kNowhere; }

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

}  // namespace tercel::hub
