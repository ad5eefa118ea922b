#include "base/appended_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace tercel {

AppendedFile::AppendedFile(std::filesystem::path path, Lock lock) : path_(std::move(path)) {
  std::error_code error;
  if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), error);
  if (error) fail(ErrorCode::Io, "{}: {}", path_.parent_path().string(), error.message());
  while (true) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail_with_errno(path_.string());
    if (lock == Lock::None) return;
    struct stat status{};
    const bool locked = flock(descriptor_, LOCK_EX) == 0 && fstat(descriptor_, &status) == 0;
    // The last holder may have removed the file, and a lock on that excludes nobody.
    if (locked && status.st_nlink > 0) return;
    const int reason = errno;
    close(descriptor_);
    errno = reason;
    if (!locked && reason != EINTR) fail_with_errno("cannot lock " + path_.string());
  }
}

AppendedFile::~AppendedFile() {
  // A child forked meanwhile shares the lock, so closing alone would not end it.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

uint64_t AppendedFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno(path_.string());
  return status.st_size;
}

void AppendedFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno(path_.string());
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AppendedFile::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_with_errno(path_.string());
}

void AppendedFile::synchronize() {
  if (fsync(descriptor_) != 0) fail_with_errno(path_.string());
}

}  // namespace tercel
