// What every test program needs.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace tercel::test {

/// The message of the Error that `action` throws, or "no error".
std::string error_of(FunctionRef<void()> action);

/// A new folder, removed at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Writes a file, with the folders above it, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tercel::test
