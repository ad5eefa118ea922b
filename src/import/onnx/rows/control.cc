// If, Loop and Scan.
#include <algorithm>
#include <numeric>

#include "import/onnx/subgraph.h"

namespace tercel::onnx {
namespace {

const GraphProto& graph_attribute(OnnxNode& node, std::string_view name) {
  const AttributeProto* attribute = node.attribute(name);
  if (!attribute || !attribute->graph)
    fail(ErrorCode::InvalidFile, "the attribute '{}' must be a graph", name);
  return *attribute->graph;
}

Values import_body(Scope& scope, const GraphProto& proto, const Values& inputs) {
  if (proto.inputs.size() != inputs.size()) {
    fail(ErrorCode::InvalidFile, "the subgraph must have {} inputs, got {}", inputs.size(),
         proto.inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) scope.define(proto.inputs[i].name, inputs[i]);
  return scope.import_graph(proto);
}

// Exporters guard operators with an If on sizes, so one branch may be invalid for these inputs.
ops::Branch import_branch(Scope& scope, const GraphProto& proto,
                          std::vector<ops::Results>& results) {
  try {
    Subgraph branch(scope);
    branch.capture_names(proto);
    const Values outputs = import_body(branch.scope(), proto, {});
    ops::Results& own = results.emplace_back();
    for (const Value* output : outputs) own.push_back({output->type, branch.outer_shape(*output)});
    return branch.finish(outputs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    return error;
  }
}

Outputs conditional(OnnxNode& node) {
  Value* condition = node.input(0);
  const GraphProto& first = graph_attribute(node, "then_branch");
  const GraphProto& second = graph_attribute(node, "else_branch");
  if (first.outputs.size() != second.outputs.size()) {
    fail(ErrorCode::InvalidFile, "the branches have {} and {} outputs", first.outputs.size(),
         second.outputs.size());
  }
  if (condition->constant) {
    const GraphProto& taken = node.integer_of(0) != 0 ? first : second;
    Scope scope = node.scope().inner(node.graph());
    for (const std::string_view name : taken.captures) scope.define(name, node.scope().find(name));
    return import_body(scope, taken, {});
  }
  std::vector<ops::Results> results;
  ops::Branch taken = import_branch(node.scope(), first, results);
  ops::Branch otherwise = import_branch(node.scope(), second, results);
  if (results.empty()) throw Error(std::get<Error>(taken));
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    covers(results.front()[i], results.back()[i], node.scope().import(),
           fmt::format("output {}", i));
  }
  return ops::add_if(node, condition, std::move(taken), std::move(otherwise), results.front());
}

Values inputs_from(OnnxNode& node, size_t first) {
  Values values;
  for (size_t i = first; i < node.input_count(); ++i) values.push_back(node.input(i));
  return values;
}

Outputs loop(OnnxNode& node) {
  const GraphProto& proto = graph_attribute(node, "body");
  const auto build = [&](Subgraph& body, Values inputs) {
    body.capture_names(proto);
    // A body may declare the trip's number and the condition as lists of one.
    for (size_t i = 0; i < std::min<size_t>(2, proto.inputs.size()); ++i) {
      const auto& shape = proto.inputs[i].shape;
      if (shape && shape->size() == 1) inputs[i] = body.builder().reshape(inputs[i], {1});
    }
    return import_body(body.scope(), proto, inputs);
  };
  return add_loop(node.scope(), node, node.optional_input(0), node.optional_input(1),
                  inputs_from(node, 2), build);
}

/// One of Scan's lists, in which a missing entry is 0.
int64_t entry(const Integers& list, size_t index) { return index < list.size() ? list[index] : 0; }

Value* reversed(Builder& builder, Value* x, size_t axis) {
  Dims starts(x->rank());
  Integers steps(x->rank(), 1);
  starts[axis] = max(x->shape[axis] - 1, 0);
  steps[axis] = -1;
  return builder.add("Slice", {x}, {{"starts", starts}, {"sizes", x->shape}, {"steps", steps}});
}

struct Scan {
  /// `values` are the state, and then the inputs that are scanned.
  Values add(Scope& scope, Builder& builder, const Values& values) const {
    const Values state(values.begin(), values.begin() + state_count);
    Values scanned(values.begin() + state_count, values.end());
    Integers axes;
    Dim length;
    for (size_t i = 0; i < scanned.size(); ++i) {
      const size_t axis = axes.emplace_back(resolve_axis(entry(input_axes, i), scanned[i]->rank()));
      length = max(length, scanned[i]->shape[axis]);
      if (entry(input_directions, i) != 0) scanned[i] = reversed(builder, scanned[i], axis);
    }
    Values outputs =
        add_loop(scope, builder, builder.integer(length), nullptr, state,
                 [&](Subgraph& inner, const Values& given) {
                   inner.capture_names(body);
                   Values inputs(given.begin() + 2, given.end());
                   for (size_t i = 0; i < scanned.size(); ++i) {
                     inputs.push_back(inner.builder().add(
                         "Gather", {inner.capture(scanned[i]), given[0]}, {{"axis", axes[i]}}));
                   }
                   Values results = import_body(inner.scope(), body, inputs);
                   results.insert(results.begin(), given[1]);
                   return results;
                 });
    for (size_t i = state_count; i < outputs.size(); ++i)
      outputs[i] = placed(builder, outputs[i], length, i - state_count);
    return outputs;
  }

  Value* placed(Builder& builder, Value* stack, const Dim& length, size_t index) const {
    Dims shape = stack->shape;
    shape[0] = length;
    stack = builder.reshape(stack, shape);
    if (entry(output_directions, index) != 0) stack = reversed(builder, stack, 0);
    const size_t axis = resolve_axis(entry(output_axes, index), shape.size());
    Integers order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
    return axis == 0 ? stack : builder.add("Transpose", {stack}, {{"order", order}});
  }

  const GraphProto& body;
  size_t state_count;
  Integers input_directions;
  Integers input_axes;
  Integers output_directions;
  Integers output_axes;
};

Outputs scan(OnnxNode& node) {
  // In opset 8 every value has a batch axis, and the first input is the sequences' lengths.
  const bool batched = node.opset() < 9;
  const Values values = inputs_from(node, batched ? 1 : 0);
  const int64_t count = node.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(values)) {
    fail(ErrorCode::InvalidFile, "num_scan_inputs must be from 1 to {}, got {}", values.size(),
         count);
  }
  const Scan scan{graph_attribute(node, "body"),
                  values.size() - count,
                  node.integers(batched ? "directions" : "scan_input_directions"),
                  node.integers("scan_input_axes"),
                  node.integers("scan_output_directions"),
                  node.integers("scan_output_axes")};
  if (!batched) return scan.add(node.scope(), node, values);
  Value* batch = node.integer_value(values.back()->shape[resolve_axis(0, values.back()->rank())]);
  return add_loop(
      node.scope(), node, batch, nullptr, {}, [&](Subgraph& inner, const Values& given) {
        inner.capture_names(scan.body);
        Values sample;
        for (Value* value : values)
          sample.push_back(inner.builder().add("Gather", {inner.capture(value), given[0]}));
        Values results = scan.add(inner.scope(), inner.builder(), sample);
        results.insert(results.begin(), given[1]);
        return results;
      });
}

}  // namespace

std::vector<Row> control_rows() {
  return {
      {"If", conditional},
      {"Loop", loop},
      {"Scan", scan},
  };
}

}  // namespace tercel::onnx
