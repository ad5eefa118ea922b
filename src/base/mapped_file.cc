#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

namespace tercel {
namespace {

struct Unmap {
  size_t size;
  void operator()(const void* mapping) const { munmap(const_cast<void*>(mapping), size); }
};

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_with_errno(path.string());
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::InvalidFile, "{}: not a regular file", path.string());
  size_ = static_cast<size_t>(status.st_size);
  if (size_ == 0) return;
  const void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (mapping == MAP_FAILED) fail_with_errno(path.string());
  mapping_ = {mapping, Unmap{size_}};
}

void evict_mapped(const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes) {
  if (std::get_deleter<Unmap>(owner) == nullptr) return;
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data()) - lead, bytes.size() + lead, MADV_DONTNEED);
}

}  // namespace tercel
