#pragma once

#include "tercel/tensor.h"

namespace tercel {

/// The L2 norm of the difference over that of `expected`. It is never NaN. It is infinite if the
/// types or shapes differ, or if the two disagree where either is not finite.
double relative_error(const Tensor& actual, const Tensor& expected);

}  // namespace tercel
