// Operators that compute each element from the elements at the same, broadcast, position.
#include <cmath>
#include <numbers>

#include "base/element_type.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

void infer_unary(Inference& node) {
  node.require_floating(0);
  node.output(node.input(0).type, node.input(0).shape);
}

template <double (*kFunction)(double)>
Operator unary(std::string_view name) {
  return {.name = name, .inputs = {"x"}, .infer = infer_unary, .reference = [](const Call& call) {
            std::vector<double> values = read(call.inputs[0]);
            for (double& value : values) value = kFunction(value);
            write(call.outputs[0], values);
          }};
}

double relu(double x) { return x < 0 ? 0 : x; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double hyperbolic_tangent(double x) { return std::tanh(x); }
double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void infer_binary(Inference& node) {
  node.require_same_type(0);
  node.output(node.input(0).type, node.broadcast(node.input(0).shape, node.input(1).shape));
}

template <class T, class Function>
void combine(const Call& call) {
  const Operand& output = call.outputs[0];
  std::vector<T> values = read_broadcast<T>(call.inputs[0], output.shape);
  const std::vector<T> others = read_broadcast<T>(call.inputs[1], output.shape);
  for (size_t i = 0; i < values.size(); ++i) values[i] = Function()(values[i], others[i]);
  write(output, values);
}

// Integers are unsigned here, so that they wrap around.
template <class Function>
Operator arithmetic(std::string_view name, bool commutative) {
  return {.name = name,
          .inputs = {"a", "b"},
          .infer = infer_binary,
          .reference =
              [](const Call& call) {
                is_floating(call.inputs[0].type) ? combine<double, Function>(call)
                                                 : combine<uint64_t, Function>(call);
              },
          .commutative = commutative};
}

void infer_cast(Inference& node) {
  const std::string& name = node.attributes().text("to");
  const auto type = find_element_type(name);
  if (!type) fail(ErrorCode::InvalidArgument, "there is no element type '{}'", name);
  node.output(*type, node.input(0).shape);
}

void cast(const Call& call) {
  const Operand& x = call.inputs[0];
  convert(x.type, x.data, call.outputs[0].type, call.outputs[0].data, x.size);
}

}  // namespace

std::vector<Operator> elementwise_family() {
  return {
      unary<gelu>("Gelu"),
      unary<gelu_tanh>("GeluTanh"),
      unary<relu>("Relu"),
      unary<sigmoid>("Sigmoid"),
      unary<silu>("Silu"),
      unary<hyperbolic_tangent>("Tanh"),
      arithmetic<std::plus<>>("Add", true),
      arithmetic<std::minus<>>("Sub", false),
      arithmetic<std::multiplies<>>("Mul", true),
      {.name = "Cast",
       .inputs = {"x"},
       .attributes = {{"to", "float32"}},
       .infer = infer_cast,
       .reference = cast,
       .copies_bytes = true},
  };
}

}  // namespace tercel::ops
