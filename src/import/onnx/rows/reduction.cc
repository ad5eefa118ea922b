// Rows that combine the elements along axes: reductions, running totals, softmax and losses.
#include <cmath>

#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

Term sum(const Term& x, const Integers& axes) { return x.reduce("sum", axes); }
Term mean(const Term& x, const Integers& axes) { return x.reduce("mean", axes); }
Term largest(const Term& x, const Integers& axes) { return x.reduce("max", axes); }
Term smallest(const Term& x, const Integers& axes) { return x.reduce("min", axes); }
Term multiplied(const Term& x, const Integers& axes) { return x.reduce("product", axes); }
Term real(const Term& x) { return is_floating(x.type()) ? x : x.cast(ElementType::Float64); }
Term sum_of_squares(const Term& x, const Integers& axes) { return sum(x * x, axes); }
Term l1_norm(const Term& x, const Integers& axes) { return sum(x.magnitude(), axes); }
Term l2_norm(const Term& x, const Integers& axes) {
  return sum_of_squares(real(x), axes).apply("Sqrt");
}
Term log_sum(const Term& x, const Integers& axes) { return sum(real(x), axes).apply("Log"); }

Term log_sum_exp(const Term& input, const Integers& axes) {
  const Term x = real(input);
  const Term peak = largest(x, axes);
  const Term shift = peak.where(peak.magnitude() < HUGE_VAL, 0);
  return log_sum((x - shift).apply("Exp"), axes) + shift;
}

template <Term (*kFunction)(const Term&, const Integers&)>
Outputs reduce(OnnxNode& node) {
  const Term x(node, 0);
  Integers axes = moved_axes(node, 1, node.op_type() == "ReduceSum" ? 13 : 18);
  if (!node.flag("noop_with_empty_axes") || !axes.empty()) axes = axes_or_all(axes, x.rank());
  const Term result = kFunction(x.wide(), axes).cast(x.type());
  return node.flag("keepdims", true) ? result : result.squeeze(axes);
}

Outputs accumulate(OnnxNode& node) {
  const Term x(node, 0);
  const int64_t axis = resolve_axis(node.axis_of(1), x.rank());
  return x.apply("Accumulate", {{"function", node.op_type() == "CumSum" ? "sum" : "product"},
                                {"axis", axis},
                                {"exclusive", node.integer("exclusive", 0)},
                                {"reverse", node.integer("reverse", 0)}});
}

Outputs log_cumulative_sum_exp(OnnxNode& node) {
  const Term x(node, 0);
  return x.apply("Accumulate",
                 {{"function", "log_sum_exp"}, {"axis", int64_t(node.axis("axis", 0, x.rank()))}});
}

Term softmax(OnnxNode&, const Term& x, int64_t axis) {
  return x.apply("Softmax", {{"axis", axis}});
}

Term log_softmax(OnnxNode&, const Term& input, int64_t axis) {
  const Term x = input.wide();
  const Term shifted = x - largest(x, {axis});
  // The sum leaves out one largest term, which is 1, so that far smaller ones are not rounded away.
  const Term is_largest = shifted.combine("Equal", 0);
  const Term others = x.like(0).where(is_largest, shifted.apply("Exp")).reduce("sum", {axis});
  const Term ties = is_largest.cast(x.type()).reduce("sum", {axis}) - 1;
  return (shifted - (others + ties).apply("Log1p")).cast(input.type());
}

Term hardmax(OnnxNode& node, const Term& x, int64_t axis) {
  const Term positions = Term::iota(node, {x.dim(axis)}).leading(x.rank() - axis);
  return x.apply("ArgExtreme", {{"axis", axis}}).combine("Equal", positions).cast(x.type());
}

/// Before opset 13, these work on the axis and all after it as one.
template <Term (*kFunction)(OnnxNode&, const Term&, int64_t)>
Outputs along_axis(OnnxNode& node) {
  const Term x(node, 0);
  const size_t axis = node.axis("axis", node.opset() < 13 ? 1 : -1, x.rank());
  if (node.opset() >= 13) return kFunction(node, x, axis);
  return kFunction(node, x.reshape(joined(x.dims(0, axis), {product(x.dims(axis))})), axis)
      .reshape(x.shape());
}

Term likelihood_loss(OnnxNode& node, const Term& log_probabilities) {
  const Term x = log_probabilities.with_rank(2).wide();
  Term labels = Term(node, 1).cast(ElementType::Int64);
  const Term counted = node.has_attribute("ignore_index")
                           ? labels.combine("Equal", Dim(node.integer("ignore_index"))).apply("Not")
                           : labels.combine("Equal", labels);
  labels = labels.where(counted, 0);
  const Term weights =
      (node.has(2) ? Term(node, 2).wide().gather(labels) : x.like(1)).where(counted, 0);
  const Term picked(
      node, node.add("GatherElements", {x.value(), labels.unsqueeze(1).value()}, {{"axis", 1}}));
  const Term losses = picked.squeeze({1}).apply("Neg").where(counted, 0) * weights;
  const size_t reduction = choice(node, "reduction", {"mean", "sum", "none"});
  const auto total = [](const Term& term) { return sum(term.flat(), {0}).reshape({}); };
  return (reduction == 0   ? total(losses) / total(weights)
          : reduction == 1 ? total(losses)
                           : losses)
      .cast(log_probabilities.type());
}

Outputs negative_log_likelihood(OnnxNode& node) { return likelihood_loss(node, Term(node, 0)); }

Outputs softmax_cross_entropy(OnnxNode& node) {
  const Term log_probabilities = log_softmax(node, Term(node, 0).with_rank(2), 1);
  return {likelihood_loss(node, log_probabilities).value(), log_probabilities.value()};
}

}  // namespace

std::vector<Row> reduction_rows() {
  return {
      {"CumProd", accumulate},
      {"CumSum", accumulate},
      {"Hardmax", along_axis<hardmax>},
      {"LogCumSumExp", log_cumulative_sum_exp},
      {"LogSoftmax", along_axis<log_softmax>},
      {"NegativeLogLikelihoodLoss", negative_log_likelihood},
      {"ReduceL1", reduce<l1_norm>},
      {"ReduceL2", reduce<l2_norm>},
      {"ReduceLogSum", reduce<log_sum>},
      {"ReduceLogSumExp", reduce<log_sum_exp>},
      {"ReduceMax", reduce<largest>},
      {"ReduceMean", reduce<mean>},
      {"ReduceMin", reduce<smallest>},
      {"ReduceProd", reduce<multiplied>},
      {"ReduceSum", reduce<sum>},
      {"ReduceSumSquare", reduce<sum_of_squares>},
      {"Softmax", along_axis<softmax>},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
  };
}

}  // namespace tercel::onnx
