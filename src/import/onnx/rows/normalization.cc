// Rows that normalise. Statistics are taken in float32 or wider, whatever `stash_type` says.
#include <cmath>

#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

double epsilon_of(OnnxNode& node) {
  node.ignore("stash_type");
  return node.number("epsilon", 1e-5F);
}

/// An input with an element for each channel of `x`, in its type and ready to broadcast to it.
Term per_channel(OnnxNode& node, int index, const Term& x) {
  return Term(node, index).cast(x.type()).reshape({x.dim(1)}).leading(x.rank() - 1);
}

Outputs batch_normalization(OnnxNode& node) {
  node.ignore("momentum");
  if (node.flag("training_mode")) fail(ErrorCode::Unsupported, "training mode is not supported");
  const Term input(node, 0);
  const Term x = (input.rank() == 1 ? input.unsqueeze(1) : input).wide();
  const bool spatial = node.flag("spatial", true);
  const auto parameter = [&](int index) {
    return spatial ? per_channel(node, index, x)
                   : Term(node, index).cast(x.type()).reshape(x.dims(1));
  };
  const Term deviation = (parameter(4) + epsilon_of(node)).apply("Sqrt");
  const Term factor = parameter(1) / deviation;
  const Term scaled_mean = parameter(3) * factor;
  const Term shift = parameter(2) - scaled_mean;
  return (x * factor + shift).cast(input.type()).reshape(input.shape());
}

Term normalized_groups(OnnxNode& node, const Term& x, const Dim& groups) {
  const Dim width = floor_divide(x.dim(1), groups) * product(x.dims(2));
  return x.reshape({x.dim(0), groups, width}).apply("LayerNorm", {{"epsilon", epsilon_of(node)}});
}

Outputs group_normalization(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2).wide();
  const bool instance = node.op_type() == "InstanceNormalization";
  Term y = normalized_groups(node, x, instance ? x.dim(1) : positive(node, "num_groups"));
  // Opset 18 has a scale and a bias for each group.
  if (instance || node.opset() >= 21 || node.input(1)->shape == Dims{x.dim(1)})
    y = y.reshape(x.shape());
  y = y * per_channel(node, 1, y);
  return (y + per_channel(node, 2, y)).reshape(x.shape()).cast(node.input(0)->type);
}

Outputs layer_normalization(OnnxNode& node) {
  const Term input(node, 0);
  const Term x = input.wide();
  const size_t axis = node.axis("axis", -1, x.rank());
  const double epsilon = epsilon_of(node);
  const Term scale = Term(node, 1).cast(x.type());
  const Term bias = node.has(2) ? Term(node, 2).cast(x.type()) : scale;
  const Term rows = x.reshape(joined(x.dims(0, axis), {product(x.dims(axis))}));
  const bool fits = scale.shape() == x.dims(axis) && bias.shape() == scale.shape();
  Term y(node, node.add("LayerNorm",
                        {rows.value(), fits ? scale.flat().value() : nullptr,
                         fits && node.has(2) ? bias.flat().value() : nullptr},
                        {{"epsilon", epsilon}}));
  y = y.reshape(x.shape());
  if (!fits) y = node.has(2) ? y * scale + bias : y * scale;
  y = y.cast(input.type());
  if (!node.wants(1) && !node.wants(2)) return y;

  const Integers axes = axes_between(axis, x.rank());
  const Term mean = x.reduce("mean", axes);
  const Term centred = x - mean;
  const Term inverse =
      ((centred * centred).reduce("mean", axes) + epsilon).apply("Sqrt").apply("Reciprocal");
  const ElementType stashed = element_type(node.integer("stash_type", 1));
  return {y.value(), mean.cast(stashed).value(), inverse.cast(stashed).value()};
}

Outputs rms_normalization(OnnxNode& node) {
  const Term x = Term(node, 0).wide();
  const Term scale(node, 1);
  const Term power =
      (x * x).reduce("mean", axes_between(node.axis("axis", -1, x.rank()), x.rank()));
  return (x / (power + epsilon_of(node)).apply("Sqrt")).cast(scale.type()) * scale;
}

Outputs mean_variance_normalization(OnnxNode& node) {
  const Term x = Term(node, 0).wide();
  const Integers axes =
      axes_or_all(node.has_attribute("axes") ? node.integers("axes") : Integers{0, 2, 3}, x.rank());
  const Term centred = x - x.reduce("mean", axes);
  const Term deviation = (centred * centred).reduce("mean", axes).apply("Sqrt");
  return (centred / (deviation + node.number("epsilon", 1e-9F))).cast(node.input(0)->type);
}

Outputs lp_normalization(OnnxNode& node) {
  const Term x = Term(node, 0).wide();
  const Integers axes{node.integer("axis", -1)};
  const int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) fail(ErrorCode::InvalidFile, "'p' must be 1 or 2, got {}", order);
  // Dividing by the largest magnitude first keeps the squares from overflowing or vanishing.
  const Term peak = x.magnitude().reduce("max", axes);
  const Term scaled =
      x / peak.like(1).where(
              peak.combine("Equal", 0).combine("Or", peak.combine("Equal", HUGE_VAL)), peak);
  const Term norm = order == 1 ? scaled.magnitude().reduce("sum", axes)
                               : (scaled * scaled).reduce("sum", axes).apply("Sqrt");
  return (scaled / norm.like(1).where(norm.combine("Equal", 0), norm)).cast(node.input(0)->type);
}

Outputs local_response_normalization(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2).wide();
  const int64_t size = positive(node, "size");
  // As channels-last, this shape has the channels for its one spatial axis.
  const Term squares = (x * x).reshape({x.dim(0), x.dim(1), product(x.dims(2))});
  const Term power = squares.apply("Pool", {{"function", "average"},
                                            {"kernel", Integers{size}},
                                            {"pads", Dims{(size - 1) / 2, size / 2}},
                                            {"count_pads", 1}});
  const Term base = power.reshape(x.shape()) * node.number("alpha", 1e-4F) + node.number("bias", 1);
  return (x / base.combine("Pow", node.number("beta", 0.75))).cast(node.input(0)->type);
}

}  // namespace

std::vector<Row> normalization_rows() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", group_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace tercel::onnx
