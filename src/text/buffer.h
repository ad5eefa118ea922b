#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace tercel::text {

/// Memory that a stage writes through a plain pointer, kept from one text to the next so that it
/// is neither allocated nor cleared again.
template <class T>
class Buffer {
 public:
  /// The start of at least `count` elements. Those written before keep their values.
  T* room_for(size_t count) {
    if (count > storage_.size()) [[unlikely]]
      storage_.resize(std::max(count, storage_.size() + storage_.size() / 2));
    return storage_.data();
  }

 private:
  std::vector<T> storage_;
};

}  // namespace tercel::text
