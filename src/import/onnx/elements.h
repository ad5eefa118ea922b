#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace tercel::onnx {

/// Those of a value's `count` elements that are whole numbers which the input shapes decide.
///
/// It sees more than Value::contents: the known parts of a list that is partly unknown, and sizes
/// that an exporter computes in floating point, such as `floor(float(height) * 0.5)`.
std::vector<std::optional<Dim>> symbolic_elements(const Value& value, size_t count);

}  // namespace tercel::onnx
