#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tercel {

/// The most elements that a tensor may have. With it, byte counts and offsets cannot overflow.
inline constexpr size_t kMaxElements = size_t{1} << 40;

/// The product of the dimensions. Throws if one is negative or the product is over kMaxElements.
size_t element_count(std::span<const int64_t> shape);

/// "[2, 3]".
std::string to_string(std::span<const int64_t> shape);

constexpr size_t divide_up(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t round_up(size_t value, size_t step) { return divide_up(value, step) * step; }

}  // namespace tercel
