#pragma once

#include <string_view>

#include "import/onnx/node.h"

namespace tercel::onnx {

/// The row of an operator, or null. The default domain is "".
const Row* find_row(std::string_view domain, std::string_view op_type);

}  // namespace tercel::onnx
