#pragma once

#include <filesystem>
#include <string>

namespace tercel {

/// Downloads the files that `model` needs to run with no network, checks that they load, and
/// returns their folder.
std::filesystem::path pull(const std::string& model);

}  // namespace tercel
