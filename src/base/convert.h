#pragma once

#include <cstddef>

#include "tercel/tensor.h"

namespace tercel {

/// Converts `count` elements, which need no alignment. Floats round to the nearest even float, and
/// toward zero to an integer, with NaN as 0. Integers wrap. All but zero is true.
void convert(ElementType from, const void* source, ElementType to, void* target, size_t count);

/// `tensor` as aligned elements of `type`. It is shared, not copied, if it already is that.
Tensor convert(const Tensor& tensor, ElementType type);

}  // namespace tercel
