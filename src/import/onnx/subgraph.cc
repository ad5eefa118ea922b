#include "import/onnx/subgraph.h"

#include <algorithm>

namespace tercel::onnx {

Subgraph::Subgraph(const Scope& outer)
    : outer_(outer),
      body_{Graph(outer.graph().operators())},
      scope_(outer.inner(body_.graph)),
      builder_(body_.graph) {}

Value* Subgraph::add_input(ElementType type, const Sizes& sizes) {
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

Value* Subgraph::capture(Value* value) {
  if (outer_.tensor(value) == nullptr) return nullptr;
  if (value->constant) return body_.graph.add_constant(*value->constant);
  body_.captures.push_back(value);
  return add_input(value->type, {value->shape.begin(), value->shape.end()});
}

void Subgraph::capture_names(const GraphProto& proto) {
  for (const std::string_view name : proto.captures)
    scope_.define(name, capture(outer_.find(name)));
}

Subgraph::Sizes Subgraph::outer_shape(const Value& value) const {
  Sizes sizes;
  for (const Dim& size : value.shape) {
    const auto found = std::ranges::find(outer_sizes_, size, &std::pair<Dim, Dim>::first);
    sizes.push_back(size.constant()               ? std::optional(size)
                    : found != outer_sizes_.end() ? std::optional(found->second)
                                                  : std::nullopt);
  }
  return sizes;
}

ops::Body Subgraph::finish(const Values& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) body_.graph.add_output(std::to_string(i), outputs[i]);
  body_.graph.remove_dead_nodes();
  return std::move(body_);
}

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
      Subgraph::Sizes shape{std::nullopt};
      for (const Dim& size : outputs[i]->shape)
        shape.push_back(size.constant() ? std::optional(size) : std::nullopt);
      results.push_back({outputs[i]->type, shape});
    }
    return ops::add_loop(builder, trips, condition, state, body.finish(outputs), results);
  }
}

}  // namespace tercel::onnx
