#pragma once

#include <cstdint>
#include <span>

#include "tercel/tensor.h"

namespace tercel {

bool is_floating(ElementType type);
bool is_integer(ElementType type);

/// Converts `out.size()` elements of a floating type to float32.
void widen_to_float(ElementType type, const void* elements, std::span<float> out);

}  // namespace tercel
