// Reading and writing users' files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

/// The UTF-8 text of a file, a pipe, or standard input for "-", up to 1 GiB. A byte order mark is
/// dropped, and CRLF and CR line ends become LF.
std::string read_text(const std::filesystem::path& path);

/// Where the result of a long job will go.
class OutputFile {
 public:
  /// Throws if `path` cannot be written or is one of the job's `inputs`. Writes nothing yet.
  OutputFile(std::filesystem::path path, const std::vector<std::filesystem::path>& inputs);

  /// Replaces the file in one step: it never holds a part of `content`. A device or a pipe is
  /// written to directly.
  void write(std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tercel
