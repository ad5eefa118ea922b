// Rows that give a value a name.
#include "base/convert.h"
#include "import/onnx/node.h"

namespace tercel::onnx {
namespace {

template <class T>
Tensor list(const std::vector<T>& values) {
  return Tensor({std::ssize(values)}, values);
}

Outputs constant(OnnxNode& node) {
  constexpr ElementType kFloat = ElementType::Float32;
  if (node.has_attribute("value_int")) return node.integer_value(node.integer("value_int"));
  if (node.has_attribute("value_ints")) return node.constant(list(node.integers("value_ints")));
  if (node.has_attribute("value_float")) return node.scalar(node.number("value_float"));
  if (node.has_attribute("value_floats")) {
    return node.constant(convert(list(node.numbers("value_floats")), kFloat));
  }
  if (node.has_attribute("value_string") || node.has_attribute("value_strings")) {
    fail(ErrorCode::Unsupported, "tensors of strings are not supported");
  }
  return node.constant(node.tensor(node.has_attribute("sparse_value") ? "sparse_value" : "value"));
}

Outputs identity(OnnxNode& node) { return node.input(0); }

}  // namespace

std::vector<Row> constant_rows() {
  return {
      {"Constant", constant},
      {"Identity", identity},
  };
}

}  // namespace tercel::onnx
