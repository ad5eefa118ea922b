#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace tercel {

/// A file open for writing at its end. It is made if it is missing, with the folders above it.
class AppendedFile {
 public:
  enum class Lock {
    None,
    /// Waits for the file's flock, which ends with this object or with the process.
    Exclusive,
  };

  explicit AppendedFile(std::filesystem::path path, Lock lock = Lock::None);
  AppendedFile(const AppendedFile&) = delete;
  AppendedFile& operator=(const AppendedFile&) = delete;
  ~AppendedFile();

  uint64_t size() const;
  void append(std::string_view bytes);
  void clear();
  /// Returns when the content would survive a power cut.
  void synchronize();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace tercel
