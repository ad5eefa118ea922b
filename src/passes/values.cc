#include "passes/values.h"

#include <cstring>

#include "base/convert.h"

namespace tercel::passes {

Node* made_by(const Value* value, std::string_view op) {
  return value->producer && value->producer->is(op) ? value->producer : nullptr;
}

Value* before_reshapes(Value* value) {
  while (const Node* reshape = made_by(value, "Reshape")) value = reshape->inputs[0];
  return value;
}

std::optional<double> uniform_of(const Value* value) {
  if (!value->constant || value->constant->size() == 0) return std::nullopt;
  const std::span<const std::byte> bytes = value->constant->bytes();
  const size_t width = size_of(value->type);
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0)
    return std::nullopt;
  double element = 0;
  convert(value->type, bytes.data(), ElementType::Float64, &element, 1);
  return element;
}

std::optional<double> scalar_of(const Value* value) {
  return value->constant && value->constant->size() == 1 ? uniform_of(value) : std::nullopt;
}

std::optional<Scaled> as_scaled(const Node& node) {
  const bool divides = node.is("Div");
  if (!divides && !node.is("Mul")) return std::nullopt;
  if (const auto number = scalar_of(node.inputs[1]))
    return Scaled{node.inputs[0], divides ? 1 / *number : *number};
  const auto number = divides ? std::nullopt : scalar_of(node.inputs[0]);
  return number ? std::optional(Scaled{node.inputs[1], *number}) : std::nullopt;
}

bool is_per_column(const Value& constant, const Value& x) {
  return constant.rank() >= 1 && constant.rank() <= x.rank() &&
         constant.shape.back() == x.shape.back() && product(constant.shape) == x.shape.back();
}

Value* as_vector(Builder& builder, Value* constant) {
  if (constant->rank() == 1) return constant;
  const Tensor& tensor = *constant->constant;
  return builder.graph().add_constant(
      Tensor::view(tensor.type(), {static_cast<int64_t>(tensor.size())}, tensor.data(),
                   tensor.owner()),
      constant->name);
}

Dims padded_shape(const Value& value, size_t rank) {
  Dims shape = value.shape;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Value* reshaped(Builder& builder, Value* value, const Dims& shape) {
  return value->shape == shape ? value : builder.reshape(before_reshapes(value), shape);
}

Value* expanded(Builder& builder, Value* value, const Dims& shape) {
  if (value->shape == shape) return value;
  return padded_shape(*value, shape.size()) == shape
             ? reshaped(builder, value, shape)
             : builder.add("Expand", {value}, {{"shape", shape}});
}

}  // namespace tercel::passes
