// The forms of the names that reach paths and URLs. They come from users, servers and downloaded
// files, so each is checked before it is used.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tercel::hub {

struct ModelName {
  std::string repository;  ///< org/name
  std::string revision;    ///< A branch, a tag or a commit.
};

/// Reads `org/name` or `org/name@revision`. Nothing if `text` has neither form.
std::optional<ModelName> parse_model_name(std::string_view text);

/// Whether `name` is a printable relative path that stays inside the folder that it is joined to.
bool is_inner_path(std::string_view name);

/// Whether `text` is exactly `count` lower-case hexadecimal digits.
bool is_hexadecimal(std::string_view text, size_t count);

bool is_commit(std::string_view text);

/// Whether `text` is fit to name a blob.
bool is_etag(std::string_view text);

/// `text` without the `characters` at its ends.
std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");

}  // namespace tercel::hub
