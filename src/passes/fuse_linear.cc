#include "base/element_type.h"
#include "ir/operator.h"
#include "passes/fusions.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

constexpr size_t kBias = 2;
constexpr size_t kResidual = 3;

const char* has_activation(const Match& match) {
  return match.node("linear").attributes.text("activation").empty()
             ? nullptr
             : "the product already has an activation";
}

Value* with_addend(Builder& builder, const Match& match, size_t slot) {
  const Node& linear = match.node("linear");
  std::vector<Value*> inputs = linear.inputs;
  inputs[slot] = slot == kBias ? as_vector(builder, match["addend"]) : match["addend"];
  return builder.add("Linear", inputs, linear.attributes);
}

Rule weight_product() {
  return {"weight product", op("MatMul", {any("x"), constant("weight")}),
          [](const Match& match) -> const char* {
            if (!is_floating(match["x"]->type)) return "the elements are integers";
            return match["weight"]->rank() == 2 ? nullptr : "the weight is not a matrix";
          },
          [](Builder& builder, const Match& match) {
            return builder.add("Linear", match.root().inputs, match.root().attributes);
          }};
}

// Gemm takes only matrices, so exporters flatten its input and restore the shape of its output.
Rule regrouped_rows() {
  return {"regrouped rows", op("Reshape", {op("Linear", {any("x")}).as("linear")}),
          [](const Match& match) -> const char* {
            if (match.node("linear").input(kResidual)) return "the product already has a residual";
            const Dims& shape = match.root().outputs[0]->shape;
            const bool kept = !shape.empty() && shape.back() == match["linear"]->shape.back() &&
                              shape.back().constant() > 0;
            return kept ? nullptr : kUnrelated;
          },
          [](Builder& builder, const Match& match) {
            const Node& linear = match.node("linear");
            Dims shape = match.root().outputs[0]->shape;
            shape.back() = match["x"]->shape.back();
            std::vector<Value*> inputs = linear.inputs;
            inputs[0] = reshaped(builder, match["x"], shape);
            return builder.add("Linear", inputs, linear.attributes);
          }};
}

Rule bias() {
  return {"bias", op("Linear").as("linear") + constant("addend"),
          [](const Match& match) -> const char* {
            if (match.node("linear").input(kBias)) return "the product already has a bias";
            if (!is_per_column(*match["addend"], *match["linear"])) {
              return "the constant is not one value for each column";
            }
            return has_activation(match);
          },
          [](Builder& builder, const Match& match) { return with_addend(builder, match, kBias); }};
}

Rule residual() {
  return {
      "residual", op("Linear").as("linear") + any("addend"),
      [](const Match& match) -> const char* {
        if (match.node("linear").input(kResidual)) return "the product already has a residual";
        if (match["addend"] == match["linear"]) return "the product is added to itself";
        if (match["addend"]->shape != match["linear"]->shape) return "the sum broadcasts";
        return has_activation(match);
      },
      [](Builder& builder, const Match& match) { return with_addend(builder, match, kResidual); }};
}

Rule activation() {
  return {
      "activation", activation_of(op("Linear").as("linear")), has_activation,
      [](Builder& builder, const Match& match) {
        const Node& linear = match.node("linear");
        return builder.add(
            "Linear", linear.inputs,
            Attributes(linear.attributes).set("activation", std::string(match.root().op->name)));
      }};
}

}  // namespace

Pattern activation_of(const Pattern& operand) {
  std::vector<Pattern> functions;
  for (const char* name : {"Gelu", "GeluTanh", "HardSwish", "Relu", "Sigmoid", "Silu", "Tanh"}) {
    functions.push_back(op(name, {operand}));
  }
  return one_of(functions);
}

std::vector<Rule> linear_fusions() {
  return {weight_product(), regrouped_rows(), bias(), residual(), activation()};
}

}  // namespace tercel::passes
