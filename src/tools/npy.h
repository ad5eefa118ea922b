// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "tercel/tensor.h"

namespace tercel::tools {

/// Reads an array of numbers or bools, in either byte order and either order of axes.
Tensor parse_npy(std::string_view content);

/// NumPy has no bfloat16, so that is widened to float32.
std::string to_npy(const Tensor& tensor);

}  // namespace tercel::tools
