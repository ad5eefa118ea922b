#include <numeric>

#include "base/element_type.h"
#include "passes/fusions.h"
#include "passes/layout.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

constexpr size_t kScale = 1;
constexpr size_t kBias = 2;
constexpr size_t kResidual = 3;

// The parts of deviation / sqrt(mean(deviation^2) + epsilon).
struct Formula {
  explicit Formula(const Pattern& deviation)
      : variance(op("Reduce", {deviation * deviation}).as("variance") + constant("epsilon")) {}

  Pattern root() const { return op("Sqrt", {variance}); }
  Pattern inverse_root() const {
    return one_of({op("Reciprocal", {root()}), op("Pow", {variance, constant("exponent")})});
  }

  Pattern variance;
};

Pattern mean() { return op("Reduce", {any("x")}).as("mean"); }
Pattern centred() { return (any("x") - mean()).as("centred"); }

const char* check_formula(const Match& match) {
  if (!is_floating(match["x"]->type)) return kUnrelated;
  if (match["exponent"] && scalar_of(match["exponent"]) != -0.5) return kUnrelated;
  for (const char* name : {"mean", "variance"}) {
    if (match[name] == nullptr) continue;
    const Attributes& attributes = match.node(name).attributes;
    if (attributes.text("function") != "mean") return "a reduction is not a mean";
    if (attributes.integers("axes") != Integers{std::ssize(match["x"]->shape) - 1})
      return "a mean is not over the last axis alone";
  }
  if (!scalar_of(match["epsilon"])) return "epsilon is not one number";
  for (const char* name : {"scale", "bias"}) {
    if (match[name] && !is_per_column(*match[name], *match["x"]))
      return "the constant is not one value for each column";
  }
  return nullptr;
}

Value* replace_formula(Builder& builder, const Match& match) {
  const auto column = [&](const char* name) {
    return match[name] ? as_vector(builder, match[name]) : nullptr;
  };
  return builder.add(
      "LayerNorm", {match["x"], column("scale"), column("bias")},
      {{"epsilon", *scalar_of(match["epsilon"])}, {"centred", match["mean"] ? 1 : 0}});
}

Rule written_out(std::string_view name, const Pattern& deviation) {
  const Formula formula(deviation);
  return {name, one_of({deviation / formula.root(), deviation * formula.inverse_root()}),
          check_formula, replace_formula};
}

// TensorFlow multiplies the scale into the inverse root first.
Rule distributed() {
  const Pattern factor = (Formula(centred()).inverse_root() * constant("scale")).as("factor");
  return {"distributed norm", any("x") * factor + (constant("bias") - mean() * factor),
          check_formula, replace_formula};
}

template <size_t kSlot>
Rule affine(std::string_view name, std::string_view operation) {
  return {name, op(operation, {op("LayerNorm").as("norm"), constant("columns")}),
          [](const Match& match) -> const char* {
            const Node& norm = match.node("norm");
            if (norm.input(kSlot) || norm.input(kBias)) return kUnrelated;
            return is_per_column(*match["columns"], *match["norm"])
                       ? nullptr
                       : "the constant is not one value for each column";
          },
          [](Builder& builder, const Match& match) {
            const Node& norm = match.node("norm");
            std::vector<Value*> inputs = norm.inputs;
            inputs[kSlot] = as_vector(builder, match["columns"]);
            return builder.add("LayerNorm", inputs, norm.attributes);
          }};
}

// A group norm, as exporters write it, normalises the rows of x as [batch, groups, rest].
const char* check_groups(const Match& match) {
  const Node& norm = match.root();
  const Dims& rows = norm.inputs[0]->shape;
  const Dims& shape = match["x"]->shape;
  if (norm.input(kScale) || norm.input(kBias) || norm.input(kResidual) ||
      !norm.attributes.flag("centred"))
    return kUnrelated;
  if (rows.size() != 3 || !was_channels_last(match["x"]) || rows[0] != shape[0]) return kUnrelated;
  const int64_t groups = rows[1].constant().value_or(0);
  return groups > 0 && shape[1].constant() && *shape[1].constant() % groups == 0 ? nullptr
                                                                                 : kUnrelated;
}

// Every large value keeps the shape of x, so the nodes work in any order of axes.
Value* replace_groups(Builder& builder, const Match& match) {
  Value* x = match["x"];
  const Node& norm = match.root();
  const Dims& rows = norm.inputs[0]->shape;
  const Dims grouped{rows[0], rows[1], floor_divide(x->shape[1], rows[1])};
  Integers spatial(x->rank() - 2);
  std::iota(spatial.begin(), spatial.end(), 2);
  const auto mean_over = [&](Value* value, const Integers& axes) {
    return builder.add("Reduce", {value}, {{"function", "mean"}, {"axes", axes}});
  };
  const auto group_mean = [&](Value* value) {
    Value* channels = mean_over(value, spatial);
    if (grouped[2] == 1) return channels;
    Value* groups = mean_over(builder.reshape(channels, grouped), {2});
    return builder.reshape(expanded(builder, groups, grouped), channels->shape);
  };
  Value* deviation = builder.add("Sub", {x, group_mean(x)});
  Value* variance = group_mean(builder.add("Mul", {deviation, deviation}));
  Value* epsilon = builder.scalar(norm.attributes.number("epsilon"), x->type);
  Value* root = builder.add("Sqrt", {builder.add("Add", {variance, epsilon})});
  return builder.reshape(builder.add("Mul", {deviation, builder.add("Reciprocal", {root})}), rows);
}

}  // namespace

std::vector<Rule> written_out_norms() {
  return {written_out("written-out norm", centred()), written_out("written-out RMS norm", any("x")),
          distributed(), affine<kScale>("norm's scale", "Mul"),
          affine<kBias>("norm's bias", "Add")};
}

std::vector<Rule> group_norms() {
  return {{"group norm", op("LayerNorm", {one_of({op("Reshape", {any("x")}), any("x")})}),
           check_groups, replace_groups}};
}

std::vector<Rule> norm_fusions() {
  return {{"sum and norm", op("LayerNorm", {any("a") + any("b")}),
           [](const Match& match) -> const char* {
             if (match.root().input(kResidual)) return "the norm already has a residual";
             return match["a"]->shape == match["b"]->shape ? nullptr : "the sum broadcasts";
           },
           [](Builder& builder, const Match& match) {
             const Node& norm = match.root();
             return builder.add("LayerNorm",
                                {match["a"], norm.input(kScale), norm.input(kBias), match["b"]},
                                norm.attributes);
           }}};
}

}  // namespace tercel::passes
