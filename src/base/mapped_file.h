#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace tercel {

/// A regular file, mapped read-only. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(mapping_.get()), size_};
  }
  std::string_view text() const { return {static_cast<const char*>(mapping_.get()), size_}; }
  /// Keeps the mapping alive, for tensors that refer to it.
  const std::shared_ptr<const void>& owner() const { return mapping_; }

 private:
  std::shared_ptr<const void> mapping_;
  size_t size_ = 0;
};

/// Takes `bytes` out of this process's resident memory if `owner` is a MappedFile's. They stay
/// readable: the system fetches them again on the next use.
void evict_mapped(const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes);

}  // namespace tercel
