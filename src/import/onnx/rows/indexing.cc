// Rows that pick, place or find elements by the contents of other tensors.
#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

int64_t axis_of_data(OnnxNode& node, int64_t fallback) {
  return node.axis("axis", fallback, node.input(0)->rank());
}

Outputs gather(OnnxNode& node) {
  return node.add(node.op_type(), node.inputs(), {{"axis", axis_of_data(node, 0)}});
}

Outputs gather_nd(OnnxNode& node) {
  return node.add("GatherND", node.inputs(), {{"batch_axes", node.integer("batch_dims", 0)}});
}

Outputs scatter(OnnxNode& node, std::string_view op, Attributes attributes) {
  const std::string reduction = node.text("reduction", "none");
  if (reduction != "mean")
    return node.add(op, node.inputs(), attributes.set("reduction", reduction));
  const ElementType type = node.input(0)->type;
  const ElementType wide = is_floating(type)             ? ElementType::Float64
                           : type == ElementType::UInt64 ? type
                                                         : ElementType::Int64;
  const auto added = [&](const Term& x, const Term& y) {
    return Term(node, node.add(op, {x.value(), node.input(1), y.value()},
                               attributes.set("reduction", "add")));
  };
  const Term data = Term(node, 0).cast(wide);
  const Term updates = Term(node, 2).cast(wide);
  const Term sums = added(data, updates);
  const Term one = data.like(1);
  const Term counts = added(one.expand(data.shape()), one.expand(updates.shape()));
  // The mean of integers rounds down.
  return ((is_floating(type) ? sums : sums - sums.combine("Mod", counts)) / counts).cast(type);
}

Outputs scatter_elements(OnnxNode& node) {
  return scatter(node, "ScatterElements", {{"axis", axis_of_data(node, 0)}});
}
Outputs scatter_nd(OnnxNode& node) { return scatter(node, "ScatterND", {}); }

Outputs tensor_scatter(OnnxNode& node) {
  const Term cache(node, 0);
  const Term update = Term(node, 1).with_rank(cache.rank(), cache.rank());
  const int64_t axis = axis_of_data(node, -2);
  Term positions = Term::iota(node, {update.dim(axis)}).leading(cache.rank() - axis);
  if (node.has(2)) positions = positions + Term(node, 2).leading(cache.rank());
  if (choice(node, "mode", {"linear", "circular"}) == 1)
    positions = positions.combine("Mod", cache.dim(axis));
  return node.add("ScatterElements",
                  {cache.value(), positions.expand(update.shape()).value(), update.value()},
                  {{"axis", axis}});
}

Outputs reverse_sequence(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2);
  const int64_t time = node.axis("time_axis", 0, 2);
  const int64_t batch = resolve_axes({time, node.integer("batch_axis", 1)}, 2)[1];
  const Term steps = Term::iota(node, {x.dim(time)}).leading(x.rank() - time);
  const Term lengths = Term(node, 1).reshape({x.dim(batch)}).leading(x.rank() - batch);
  const Term sources = (lengths - 1 - steps).where(steps < lengths, steps);
  return node.add("GatherElements", {x.value(), sources.expand(x.shape()).value()},
                  {{"axis", time}});
}

Outputs non_zero(OnnxNode& node) { return node.add("NonZero", node.inputs()); }

/// The data, which is flattened if the node names no axis, and the axis.
std::pair<Term, int64_t> data_and_axis(OnnxNode& node) {
  const Term x(node, 0);
  return node.has_attribute("axis") ? std::pair(x, axis_of_data(node, 0))
                                    : std::pair(x.flat(), int64_t{0});
}

Outputs compress(OnnxNode& node) {
  const auto [x, axis] = data_and_axis(node);
  return x.gather(Term(node, 1).with_rank(1, 1).apply("NonZero").flat(), axis);
}

Outputs unique(OnnxNode& node) {
  const auto [x, axis] = data_and_axis(node);
  const Term moved = x.move_axis(axis, 0);
  const Term rows = moved.reshape({moved.dim(0), product(moved.dims(1))});
  const std::vector<Value*> found =
      node.add_node("Unique", {rows.value()}, {{"sorted", node.integer("sorted", 1)}}).outputs;
  return {x.gather(Term(node, found[0]), axis).value(), found[0], found[1], found[2]};
}

Outputs top_k(OnnxNode& node) {
  node.ignore("sorted");
  const Dim count = node.opset() < 10 ? node.integer("k") : node.dim_of(1);
  return node
      .add_node("TopK", {node.input(0)},
                {{"axis", axis_of_data(node, -1)},
                 {"count", Dims{count}},
                 {"largest", node.integer("largest", 1)}})
      .outputs;
}

Outputs arg_extreme(OnnxNode& node) {
  const int64_t axis = axis_of_data(node, 0);
  const Term found =
      Term(node, 0).apply("ArgExtreme", {{"axis", axis},
                                         {"largest", int64_t{node.op_type() == "ArgMax"}},
                                         {"last", node.integer("select_last_index", 0)}});
  return node.flag("keepdims", true) ? found : found.squeeze({axis});
}

Outputs non_max_suppression(OnnxNode& node) {
  const auto scalar = [&](size_t index) -> Value* {
    Value* value = node.optional_input(index);
    return value == nullptr || product(value->shape) == 0 ? nullptr : node.reshape(value, {});
  };
  return node.add("NonMaxSuppression",
                  {node.input(0), node.input(1), scalar(2), scalar(3), scalar(4)},
                  {{"centres", node.integer("center_point_box", 0)}});
}

}  // namespace

std::vector<Row> indexing_rows() {
  return {
      {"ArgMax", arg_extreme},
      {"ArgMin", arg_extreme},
      {"Compress", compress},
      {"Gather", gather},
      {"GatherElements", gather},
      {"GatherND", gather_nd},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", non_zero},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
      {"TopK", top_k},
      {"Unique", unique},
  };
}

}  // namespace tercel::onnx
