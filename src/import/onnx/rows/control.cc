// If, Loop and Scan.
#include <algorithm>
#include <numeric>

#include "import/onnx/scope.h"
#include "ops/nested.h"

namespace tercel::onnx {
namespace {

using Values = std::vector<Value*>;
using Sizes = std::vector<std::optional<Dim>>;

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

/// A graph of its own within a scope, and the sizes and values that it takes from there.
class Subgraph {
 public:
  explicit Subgraph(const Scope& outer)
      : outer_(outer),
        body_{Graph(outer.graph().operators())},
        scope_(outer.inner(body_.graph)),
        builder_(body_.graph) {}

  Scope& scope() { return scope_; }
  Builder& builder() { return builder_; }

  /// The sizes are those of the outer graph, or empty if they vary.
  Value* add_input(ElementType type, const Sizes& sizes) {
    Graph& graph = body_.graph;
    Dims shape;
    for (const std::optional<Dim>& size : sizes) {
      if (size && size->constant()) {
        shape.push_back(*size);
        continue;
      }
      shape.push_back(
          graph.symbol(size ? to_string(*size) : fmt::format("#{}", graph.symbols().size())));
      if (size) outer_sizes_.emplace_back(shape.back(), *size);
    }
    return graph.add_input(fmt::format("#{}", graph.inputs().size()), type, shape);
  }

  /// Call it after the other inputs are added.
  Value* capture(Value* value) {
    if (value == nullptr) return nullptr;
    if (value->constant) return body_.graph.add_constant(*value->constant);
    body_.captures.push_back(value);
    return add_input(value->type, {value->shape.begin(), value->shape.end()});
  }

  void capture_names(const GraphProto& proto) {
    for (const std::string_view name : proto.captures)
      scope_.define(name, capture(outer_.find(name)));
  }

  /// A value's shape as the outer graph can state it.
  Sizes outer_shape(const Value& value) const {
    Sizes sizes;
    for (const Dim& size : value.shape) {
      const auto found = std::ranges::find(outer_sizes_, size, &std::pair<Dim, Dim>::first);
      sizes.push_back(size.constant()               ? std::optional(size)
                      : found != outer_sizes_.end() ? std::optional(found->second)
                                                    : std::nullopt);
    }
    return sizes;
  }

  ops::Body finish(const Values& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i)
      body_.graph.add_output(std::to_string(i), outputs[i]);
    body_.graph.remove_dead_nodes();
    return std::move(body_);
  }

 private:
  const Scope& outer_;
  ops::Body body_;
  Scope scope_;
  Builder builder_;
  std::vector<std::pair<Dim, Dim>> outer_sizes_;  // Inner, and outer.
};

// Widens `result` to cover `other`, and says whether it did so already.
bool covers(Procedure::Result& result, const Procedure::Result& other, Import& import,
            std::string_view subject) {
  if (result.type != other.type) {
    fail(ErrorCode::InvalidArgument, "{} is both {} and {}", subject, name_of(result.type),
         name_of(other.type));
  }
  if (result.shape.size() != other.shape.size()) {
    import.needs_constant_shapes = true;
    fail(ErrorCode::Unsupported,
         "{} has {} or {} dimensions, and the number must not depend on data", subject,
         result.shape.size(), other.shape.size());
  }
  bool covered = true;
  for (size_t i = 0; i < result.shape.size(); ++i) {
    if (!result.shape[i] || result.shape[i] == other.shape[i]) continue;
    result.shape[i].reset();
    covered = false;
  }
  return covered;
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

/// Builds a loop's body from the trip's number, the condition and the state.
using BuildBody = FunctionRef<Values(Subgraph&, const Values& inputs)>;

// The body is built for the shapes that the state starts with, and again, with symbols for the
// sizes that it changed, until it changes no others.
Values add_loop(Scope& scope, Builder& builder, Value* trips, Value* condition, const Values& state,
                BuildBody build) {
  ops::Results results;
  for (const Value* value : state)
    results.push_back({value->type, {value->shape.begin(), value->shape.end()}});
  while (true) {
    Subgraph body(scope);
    Values inputs{body.add_input(ElementType::Int64, {}), body.add_input(ElementType::Bool, {})};
    for (const auto& [type, shape] : results) inputs.push_back(body.add_input(type, shape));
    const Values outputs = build(body, inputs);
    if (outputs.size() <= state.size()) {
      fail(ErrorCode::InvalidFile, "the body has too few outputs for a state of {} values",
           state.size());
    }
    bool settled = true;
    for (size_t i = 0; i < state.size(); ++i) {
      const Value& next = *outputs[1 + i];
      settled &= covers(results[i], {next.type, body.outer_shape(next)}, scope.import(),
                        fmt::format("value {} of the state", i));
    }
    if (!settled) continue;
    for (size_t i = 1 + state.size(); i < outputs.size(); ++i) {
      Sizes shape{std::nullopt};
      for (const Dim& size : outputs[i]->shape)
        shape.push_back(size.constant() ? std::optional(size) : std::nullopt);
      results.push_back({outputs[i]->type, shape});
    }
    return ops::add_loop(builder, trips, condition, state, body.finish(outputs), results);
  }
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
