// Quantised operators. Sums of products are exact, and the rest is float32, as in ONNX Runtime.
#include "import/onnx/rows/quantized.h"

#include "base/element_type.h"

namespace tercel::onnx {
namespace {

using enum ElementType;

bool is_single(const Value* parameter) { return product(parameter->shape) == 1; }

/// A scale or a zero point, shaped to broadcast along one axis of a tensor of `rank` dimensions.
Value* along(Builder& builder, Value* parameter, size_t rank, int64_t axis) {
  if (parameter == nullptr) return nullptr;
  if (is_single(parameter)) return builder.reshape(parameter, {});
  if (parameter->rank() > 1) return parameter;
  return Term(builder, parameter).leading(rank - resolve_axis(axis, rank)).value();
}

/// Input `index`, which must have one element, of shape []. Null if it is left out.
Value* single(OnnxNode& node, size_t index) {
  return node.has(index) ? node.reshape(node.input(index), {}) : nullptr;
}

/// The scale or zero point of QuantizeLinear or DequantizeLinear, shaped to broadcast to input 0.
Value* parameter_of(OnnxNode& node, Value* parameter) {
  const Dims& shape = node.input(0)->shape;
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  if (block < 0) fail(ErrorCode::InvalidArgument, "block_size must not be negative, got {}", block);
  if (parameter == nullptr || block == 0 || is_single(parameter))
    return along(node, parameter, shape.size(), axis);
  return Term(node, parameter)
      .gather(Term::iota(node, {Term(node, 0).dim(axis)}) / Dim(block), axis)
      .value();
}

/// x less its zero point, as `type`.
Value* centered(Builder& builder, Value* x, Value* zero, ElementType type) {
  if (!is_integer(x->type) || (zero && zero->type != x->type)) {
    fail(ErrorCode::InvalidArgument,
         "expected integers and a zero point of their type, got {} and {}", name_of(x->type),
         zero ? name_of(zero->type) : "none");
  }
  x = builder.cast(x, type);
  return zero ? builder.add("Sub", {x, builder.cast(zero, type)}) : x;
}

Value* scaled(Builder& builder, Value* x, Value* scale) {
  return builder.add("Mul", {builder.cast(x, Float32), builder.cast(scale, Float32)});
}

Value* dequantized(Builder& builder, Value* x, Value* scale, Value* zero) {
  return scaled(builder, centered(builder, x, zero, Float32), scale);
}

/// Rounds a count of steps, adds the zero point, and saturates.
Value* rounded(Builder& builder, Value* steps, Value* zero, ElementType type) {
  if (!is_integer(type) || size_of(type) > 2 || (zero && zero->type != type)) {
    fail(ErrorCode::Unsupported, "cannot quantise to {} with a zero point of {}", name_of(type),
         name_of(zero ? zero->type : type));
  }
  const double count = size_of(type) == 1 ? 256 : 65536;
  const double lower = type == Int8 || type == Int16 ? -count / 2 : 0;
  Value* y = builder.add("Round", {builder.cast(steps, Float32)});
  if (zero) y = builder.add("Add", {y, builder.cast(zero, Float32)});
  return builder.cast(builder.add("Clip", {y}, {{"lower", lower}, {"upper", lower + count - 1}}),
                      type);
}

ElementType type_or(OnnxNode& node, std::string_view attribute, ElementType fallback) {
  const int64_t number = node.integer(attribute, 0);
  return number == 0 ? fallback : element_type(number);
}

Outputs quantize(OnnxNode& node) {
  node.ignore("saturate");  // Only for 8-bit floats.
  Value* scale = parameter_of(node, node.input(1));
  Value* zero = parameter_of(node, node.optional_input(2));
  const ElementType precision =
      type_or(node, "precision", is_floating(scale->type) ? scale->type : Float64);
  Value* steps =
      node.add("Div", {node.cast(node.input(0), precision), node.cast(scale, precision)});
  return rounded(node, steps, zero, type_or(node, "output_dtype", zero ? zero->type : UInt8));
}

Outputs dequantize(OnnxNode& node) {
  Value* scale = parameter_of(node, node.input(1));
  Value* y = dequantized(node, node.input(0), scale, parameter_of(node, node.optional_input(2)));
  return node.cast(y, type_or(node, "output_dtype", scale->type));
}

Quantized quantized_dynamically(OnnxNode& node) {
  const Term x(node, 0);
  const Term least = x.flat().reduce("min", {0}).reshape({}).combine("Min", 0);
  const Term range = x.flat().reduce("max", {0}).reshape({}).combine("Max", 0) - least;
  const Term scale = x.like(1).where(range.combine("Equal", 0), range / 255);
  Value* zero = rounded(node, (least / scale).apply("Neg").value(), nullptr, UInt8);
  return {rounded(node, (x / scale).value(), zero, UInt8), scale.value(), zero};
}

Outputs dynamic_quantize(OnnxNode& node) {
  const Quantized y = quantized_dynamically(node);
  return {y.values, y.scale, y.zero};
}

/// A list of a's zero points is by row, and one of b's by column.
Value* integer_product(Builder& builder, const Quantized& a, const Quantized& b) {
  return builder.add("MatMul", {centered(builder, a.values, along(builder, a.zero, 2, 0), Int32),
                                centered(builder, b.values, along(builder, b.zero, 1, 0), Int32)});
}

Value* product_scale(Builder& builder, const Quantized& a, const Quantized& b) {
  return builder.add("Mul", {along(builder, a.scale, 2, 0), along(builder, b.scale, 1, 0)});
}

/// Input `first`, and the scale and zero point that follow it.
Quantized triple(OnnxNode& node, size_t first) {
  return {node.input(first), node.input(first + 1), node.optional_input(first + 2)};
}

/// The scale and zero point of the output, which are input `first` and the next.
Quantized target(OnnxNode& node, size_t first) {
  return {nullptr, node.reshape(node.input(first), {}), single(node, first + 1)};
}

Value* requantized(Builder& builder, Value* sums, Value* scale, const Quantized& output,
                   ElementType fallback) {
  Value* steps = scaled(builder, sums, builder.add("Div", {scale, output.scale}));
  return rounded(builder, steps, output.zero, output.zero ? output.zero->type : fallback);
}

Outputs matmul_integer(OnnxNode& node) {
  return integer_product(node, {node.input(0), nullptr, node.optional_input(2)},
                         {node.input(1), nullptr, node.optional_input(3)});
}

Outputs qlinear_matmul(OnnxNode& node) {
  const Quantized a = triple(node, 0);
  const Quantized b = triple(node, 3);
  return requantized(node, integer_product(node, a, b), product_scale(node, a, b), target(node, 6),
                     a.values->type);
}

// Doubles hold the sums exactly.
Value* integer_convolution(OnnxNode& node, const Quantized& x, const Quantized& weight,
                           Value* bias) {
  Value* sums = node.delegate(
      "Conv",
      {centered(node, x.values, x.zero ? node.reshape(x.zero, {}) : nullptr, Float64),
       centered(node, weight.values, along(node, weight.zero, weight.values->rank(), 0), Float64),
       bias ? node.cast(bias, Float64) : nullptr});
  return node.cast(sums, Int32);
}

Outputs conv_integer(OnnxNode& node) {
  return integer_convolution(node, {node.input(0), nullptr, node.optional_input(2)},
                             {node.input(1), nullptr, node.optional_input(3)}, nullptr);
}

Outputs qlinear_conv(OnnxNode& node) {
  const Quantized x = triple(node, 0);
  const Quantized weight = triple(node, 3);
  Value* sums = integer_convolution(node, x, weight, node.optional_input(8));
  Value* scale =
      node.add("Mul", {node.reshape(x.scale, {}), along(node, weight.scale, sums->rank(), 1)});
  return requantized(node, sums, scale, target(node, 6), x.values->type);
}

// The rest are what ONNX Runtime's quantiser and optimiser write.

Outputs matmul_integer_to_float(OnnxNode& node) {
  const Term y = quantized_product(node, {node.input(0), node.input(2), node.optional_input(4)},
                                   {node.input(1), node.input(3), node.optional_input(5)});
  return y.cast(node.input(2)->type).plus(node.optional_input(6));
}

Outputs dynamic_quantize_matmul(OnnxNode& node) {
  const Term y = quantized_product(node, quantized_dynamically(node), triple(node, 1));
  return y.plus(node.optional_input(4));
}

Outputs quantized_gemm(OnnxNode& node) {
  Quantized a = triple(node, 0);
  Quantized b = triple(node, 3);
  if (node.flag("transA")) a.values = Term(node, 0).transpose({1, 0}).value();
  if (node.flag("transB")) b.values = Term(node, 3).transpose({1, 0}).value();
  Value* sums = Term(node, integer_product(node, a, b)).plus(node.optional_input(6)).value();
  Value* scale = node.add("Mul", {product_scale(node, a, b), node.scalar(node.number("alpha", 1))});
  return node.has(7) ? requantized(node, sums, scale, target(node, 7), a.values->type)
                     : scaled(node, sums, scale);
}

Value* dequantized_input(OnnxNode& node, size_t first) {
  return dequantized(node, node.input(first), node.reshape(node.input(first + 1), {}),
                     single(node, first + 2));
}

Value* quantized_output(OnnxNode& node, Value* y, size_t first, ElementType type) {
  const Quantized output = target(node, first);
  return rounded(node, node.add("Div", {y, output.scale}), output.zero, type);
}

/// QLinearX is X of its inputs as floats. Each of `kInputs` inputs has a scale and a zero point,
/// and the output's follow them.
template <size_t kInputs>
Outputs through_floats(OnnxNode& node) {
  if (node.flag("channels_last")) fail(ErrorCode::Unsupported, "channels_last is not supported");
  std::vector<Value*> inputs(kInputs);
  for (size_t i = 0; i < kInputs; ++i) inputs[i] = dequantized_input(node, 3 * i);
  Value* y = node.delegate(node.op_type().substr(std::string_view("QLinear").size()), inputs);
  return quantized_output(node, y, 3 * kInputs, node.input(0)->type);
}

Outputs qlinear_softmax(OnnxNode& node) {
  Value* x = dequantized_input(node, 0);
  const auto axis = static_cast<int64_t>(node.axis("axis", -1, x->rank()));
  // Before opset 13, the axis and those after it count as one.
  Dims shape = x->shape;
  if (node.integer("opset") < 13) {
    shape[axis] = product(std::span(x->shape).subspan(axis));
    shape.resize(axis + 1);
  }
  Value* y = node.add("Softmax", {node.reshape(x, shape)}, {{"axis", axis}});
  return quantized_output(node, node.reshape(y, x->shape), 3, node.input(0)->type);
}

Outputs qlinear_concat(OnnxNode& node) {
  std::vector<Value*> parts;
  for (size_t i = 2; i < node.input_count(); i += 3) parts.push_back(dequantized_input(node, i));
  return quantized_output(node, node.delegate("Concat", parts), 0, node.input(2)->type);
}

}  // namespace

Term quantized_product(Builder& builder, const Quantized& a, const Quantized& b) {
  return {builder, scaled(builder, integer_product(builder, a, b), product_scale(builder, a, b))};
}

std::vector<Row> quantized_rows() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize},
      {"com.microsoft.DequantizeLinear", dequantize},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.QGemm", quantized_gemm},
      {"com.microsoft.QLinearAdd", through_floats<2>},
      {"com.microsoft.QLinearAveragePool", through_floats<1>},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", through_floats<1>},
      {"com.microsoft.QLinearLeakyRelu", through_floats<1>},
      {"com.microsoft.QLinearMul", through_floats<2>},
      {"com.microsoft.QLinearSigmoid", through_floats<1>},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax},
      {"com.microsoft.QuantizeLinear", quantize},
  };
}

}  // namespace tercel::onnx
