#pragma once

#include "import/onnx/term.h"

namespace tercel::onnx {

/// The numbers (values - zero) * scale. A null zero point is 0.
struct Quantized {
  Value* values;
  Value* scale;
  Value* zero;
};

/// The matrix product, as float32. A list of a's parameters is by row, and one of b's by column.
Term quantized_product(Builder& builder, const Quantized& a, const Quantized& b);

}  // namespace tercel::onnx
