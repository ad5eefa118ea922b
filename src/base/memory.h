#pragma once

#include <cstddef>
#include <memory>

namespace tercel {

/// Every allocation starts on a cache line, which is also the widest vector.
inline constexpr size_t kAlignment = 64;

/// Zeroed, aligned memory. Large blocks come straight from the system, on huge pages where it
/// allows them, and go back to it when freed.
std::shared_ptr<std::byte> allocate_zeroed(size_t bytes);

}  // namespace tercel
