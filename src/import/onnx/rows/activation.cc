// Rows of activation functions.
#include <cfloat>
#include <cmath>

#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

Outputs relu(OnnxNode& node) {
  const Term x(node, 0);
  return is_floating(x.type()) ? x.apply("Relu") : x.combine("Max", 0);
}

Outputs leaky_relu(OnnxNode& node) {
  return Term(node, 0).apply("LeakyRelu", {{"alpha", node.number("alpha", 0.01F)}});
}

Outputs hard_sigmoid(OnnxNode& node) {
  return Term(node, 0).apply(
      "HardSigmoid", {{"alpha", node.number("alpha", 0.2F)}, {"beta", node.number("beta", 0.5)}});
}

Outputs clip(OnnxNode& node) {
  Term x(node, 0);
  if (node.opset() < 11) {
    return x.apply(
        "Clip", {{"lower", node.number("min", -FLT_MAX)}, {"upper", node.number("max", FLT_MAX)}});
  }
  const auto fixed = [&](size_t index) { return !node.has(index) || node.input(index)->constant; };
  if (is_floating(x.type()) && fixed(1) && fixed(2)) {
    return x.apply("Clip", {{"lower", node.has(1) ? node.number_of(1) : -HUGE_VAL},
                            {"upper", node.has(2) ? node.number_of(2) : HUGE_VAL}});
  }
  if (node.has(1)) x = x.combine("Max", Term(node, 1).reshape({}));
  if (node.has(2)) x = x.combine("Min", Term(node, 2).reshape({}));
  return x;
}

Term gelu_of(OnnxNode& node, const Term& x) {
  return x.apply(choice(node, "approximate", {"none", "tanh"}) ? "GeluTanh" : "Gelu");
}

Term swish_of(OnnxNode& node, const Term& x) {
  const double alpha = node.number("alpha", 1);
  return alpha == 1 ? x.apply("Silu") : x * (x * alpha).apply("Sigmoid");
}

Term elu_of(const Term& x, double alpha) { return x.apply("Expm1").scaled(alpha).where(x < 0, x); }

Term elu(OnnxNode& node, const Term& x) { return elu_of(x, node.number("alpha", 1)); }

Term selu(OnnxNode& node, const Term& x) {
  return elu_of(x, node.number("alpha", 1.67326319217681884765625)) *
         node.number("gamma", 1.05070102214813232421875);
}

Term celu(OnnxNode& node, const Term& x) {
  const double alpha = node.number("alpha", 1);
  return ((x / alpha).apply("Expm1") * alpha).where(x < 0, x);
}

Term mish(OnnxNode&, const Term& x) { return x * x.apply("Softplus").apply("Tanh"); }
Term softsign(OnnxNode&, const Term& x) { return x / (x.magnitude() + 1); }
Term thresholded_relu(OnnxNode& node, const Term& x) {
  return x.where(x > node.number("alpha", 1), 0);
}

Term shrink(OnnxNode& node, const Term& input) {
  const Term x = is_floating(input.type()) ? input : input.cast(ElementType::Float64);
  const double bias = node.number("bias", 0);
  const double lambda = node.number("lambd", 0.5);
  return (x + bias).where(x < -lambda, (x - bias).where(x > lambda, 0));
}

template <Term (*kFunction)(OnnxNode&, const Term&)>
Outputs formula(OnnxNode& node) {
  const Term x(node, 0);
  return kFunction(node, x.wide()).cast(x.type());
}

template <Term (*kFunction)(OnnxNode&, const Term&)>
Outputs gated(OnnxNode& node) {
  const Term gate(node, 0);
  const Term activated = kFunction(node, gate.wide());
  return (activated * Term(node, 1).wide()).cast(gate.type());
}

Outputs dropout(OnnxNode& node) {
  node.ignore("ratio");
  node.ignore("seed");
  node.optional_input(1);
  if (node.has(2) && node.dim_of(2) == 1 && (!node.has(1) || node.number_of(1) != 0)) {
    fail(ErrorCode::Unsupported, "training mode is not supported");
  }
  const Term x(node, 0);
  if (!node.wants(1)) return x;
  const Term kept(node, node.scalar(1, node.opset() < 10 ? x.type() : ElementType::Bool));
  return {x.value(), kept.expand(x.shape()).value()};
}

}  // namespace

std::vector<Row> activation_rows() {
  return {
      {"Celu", formula<celu>},
      {"Clip", clip},
      {"Dropout", dropout},
      {"Elu", formula<elu>},
      {"GeGLU", gated<gelu_of>},
      {"Gelu", formula<gelu_of>},
      {"HardSigmoid", hard_sigmoid},
      {"LeakyRelu", leaky_relu},
      {"Mish", formula<mish>},
      {"Relu", relu},
      {"Selu", formula<selu>},
      {"Shrink", formula<shrink>},
      {"Softsign", formula<softsign>},
      {"SwiGLU", gated<swish_of>},
      {"Swish", formula<swish_of>},
      {"ThresholdedRelu", formula<thresholded_relu>},
  };
}

}  // namespace tercel::onnx
