// Operators that compute each element from the element at the same position in one input.
#include <cmath>
#include <numbers>

#include "base/element_type.h"
#include "ops/contents.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

void infer_unary(Inference& node) {
  node.require_floating(0);
  node.output(node.input(0).type, node.input(0).shape);
}

void apply(const Call& call, FunctionRef<double(double)> function) {
  std::vector<double> values = read(call.inputs[0]);
  for (double& value : values) value = function(value);
  write(call.outputs[0], values);
}

template <double (*kFunction)(double)>
void map(const Call& call) {
  apply(call, [](double x) { return kFunction(x); });
}

Operator unary(std::string_view name, void (*reference)(const Call&), Attributes attributes = {}) {
  return {name, {"x"}, std::move(attributes), infer_unary, reference};
}

// NaN passes through, and `upper` wins if the bounds cross.
double clamp(double x, double lower, double upper) { return std::min(std::max(x, lower), upper); }

double negative(double x) { return -x; }
double reciprocal(double x) { return 1 / x; }
double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
double is_nan(double x) { return std::isnan(x); }
double is_zero(double x) { return x == 0; }
double relu(double x) { return x < 0 ? 0 : x; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double softplus(double x) { return relu(x) + std::log1p(std::exp(-std::abs(x))); }
double hard_swish(double x) { return x * clamp(x / 6 + 0.5, 0, 1); }
double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void clip(const Call& call) {
  const double lower = call.attributes.number("lower");
  const double upper = call.attributes.number("upper");
  apply(call, [&](double x) { return clamp(x, lower, upper); });
}

void hard_sigmoid(const Call& call) {
  const double alpha = call.attributes.number("alpha");
  const double beta = call.attributes.number("beta");
  apply(call, [&](double x) { return clamp(alpha * x + beta, 0, 1); });
}

void leaky_relu(const Call& call) {
  const double alpha = call.attributes.number("alpha");
  apply(call, [&](double x) { return x < 0 ? alpha * x : x; });
}

void infer_is_nan(Inference& node) {
  node.require_floating(0);
  node.output(ElementType::Bool, node.input(0).shape);
}

void infer_not(Inference& node) {
  node.require_type(0, ElementType::Bool);
  const Dims& shape = node.input(0).shape;
  node.output(ElementType::Bool, shape,
              map_contents(node, ElementType::Bool, shape, [](const Dims& x) { return 1 - x[0]; }));
}

ElementType target_type(const Inference& node) {
  const std::string& name = node.attributes().text("to");
  const auto type = find_element_type(name);
  if (!type) fail(ErrorCode::InvalidArgument, "there is no element type '{}'", name);
  return *type;
}

void infer_cast(Inference& node) {
  const ElementType type = target_type(node);
  const Dims& shape = node.input(0).shape;
  node.output(type, shape, map_contents(node, type, shape, [&](const Dims& x) {
                return type == ElementType::Bool ? 1 - is_equal(x[0], 0) : x[0];
              }));
}

void infer_bit_cast(Inference& node) {
  const ElementType type = target_type(node);
  const Value& x = node.input(0);
  if (size_of(type) != size_of(x.type)) {
    fail(ErrorCode::InvalidArgument, "{} and {} differ in width", name_of(x.type), name_of(type));
  }
  node.output(type, x.shape);
}

// A bool must stay 0 or 1.
void bit_cast(const Call& call) {
  const Operand& y = call.outputs[0];
  convert(y.type == ElementType::Bool ? ElementType::UInt8 : y.type, call.inputs[0].data, y.type,
          y.data, y.size);
}

void cast(const Call& call) {
  const Operand& x = call.inputs[0];
  convert(x.type, x.data, call.outputs[0].type, call.outputs[0].data, x.size);
}

}  // namespace

std::vector<Operator> elementwise_family() {
  return {
      unary("Abs", map<::fabs>),
      unary("Acos", map<::acos>),
      unary("Acosh", map<::acosh>),
      unary("Asin", map<::asin>),
      unary("Asinh", map<::asinh>),
      unary("Atan", map<::atan>),
      unary("Atanh", map<::atanh>),
      unary("Ceil", map<::ceil>),
      unary("Clip", clip, {{"lower", -HUGE_VAL}, {"upper", HUGE_VAL}}),
      unary("Cos", map<::cos>),
      unary("Cosh", map<::cosh>),
      unary("Erf", map<::erf>),
      unary("Exp", map<::exp>),
      unary("Expm1", map<::expm1>),
      unary("Floor", map<::floor>),
      unary("Gelu", map<gelu>),
      unary("GeluTanh", map<gelu_tanh>),
      unary("HardSigmoid", hard_sigmoid, {{"alpha", 0.2}, {"beta", 0.5}}),
      unary("HardSwish", map<hard_swish>),
      unary("LeakyRelu", leaky_relu, {{"alpha", 0.01}}),
      unary("Log", map<::log>),
      unary("Log1p", map<::log1p>),
      unary("Neg", map<negative>),
      unary("Reciprocal", map<reciprocal>),
      unary("Relu", map<relu>),
      // Halves go to the even neighbour.
      unary("Round", map<::nearbyint>),
      unary("Sigmoid", map<sigmoid>),
      unary("Sign", map<sign>),
      unary("Silu", map<silu>),
      unary("Sin", map<::sin>),
      unary("Sinh", map<::sinh>),
      unary("Softplus", map<softplus>),
      unary("Sqrt", map<::sqrt>),
      unary("Tan", map<::tan>),
      unary("Tanh", map<::tanh>),
      {.name = "IsNaN", .inputs = {"x"}, .infer = infer_is_nan, .reference = map<is_nan>},
      {.name = "Not", .inputs = {"x"}, .infer = infer_not, .reference = map<is_zero>},
      {.name = "BitCast",
       .inputs = {"x"},
       .attributes = {{"to", "float32"}},
       .infer = infer_bit_cast,
       .reference = bit_cast},
      {.name = "Cast",
       .inputs = {"x"},
       .attributes = {{"to", "float32"}},
       .infer = infer_cast,
       .reference = cast,
       .copies_bytes = true},
  };
}

}  // namespace tercel::ops
