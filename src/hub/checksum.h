#pragma once

#include <filesystem>
#include <string_view>

namespace tercel::hub {

/// Whether a file has the content that the Hub names `etag`: the SHA-256 of a large file, or the
/// Git object name of a small one. True for a mirror's etag of any other form, which tells nothing.
bool matches_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace tercel::hub
