#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::ops {

[[noreturn]] void fail_out_of_range(int64_t index, size_t length);

/// `index` within an axis of `length`. A negative one counts from the end if `from_end` allows it.
inline size_t checked_index(int64_t index, size_t length, bool from_end = true) {
  const size_t resolved = static_cast<size_t>(index) + (index < 0 && from_end ? length : 0);
  if (resolved >= length) fail_out_of_range(index, length);
  return resolved;
}

}  // namespace tercel::ops
