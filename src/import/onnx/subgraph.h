// The bodies of If and Loop nodes, which are graphs with symbols of their own.
#pragma once

#include "import/onnx/scope.h"
#include "ops/nested.h"

namespace tercel::onnx {

using Values = std::vector<Value*>;

/// A graph within a scope, and the sizes and values that it takes from there.
class Subgraph {
 public:
  /// Sizes of the outer graph, each empty if it varies.
  using Sizes = std::vector<std::optional<Dim>>;

  explicit Subgraph(const Scope& outer);

  Scope& scope() { return scope_; }
  Builder& builder() { return builder_; }

  Value* add_input(ElementType type, const Sizes& sizes);
  /// A value of the outer graph, or null for null. Call it after the other inputs are added.
  Value* capture(Value* value);
  /// Captures and defines the names that `proto` takes from around it.
  void capture_names(const GraphProto& proto);

  Sizes outer_shape(const Value& value) const;
  ops::Body finish(const Values& outputs);

 private:
  const Scope& outer_;
  ops::Body body_;
  Scope scope_;
  Builder builder_;
  std::vector<std::pair<Dim, Dim>> outer_sizes_;  // Inner, and outer.
};

/// Widens `result` to cover `other`, and says whether it did so already.
bool covers(Procedure::Result& result, const Procedure::Result& other, Import& import,
            std::string_view subject);

/// Builds a loop's body from the trip's number, the condition and the state. See ops::add_loop.
using BuildBody = FunctionRef<Values(Subgraph&, const Values& inputs)>;

Values add_loop(Scope& scope, Builder& builder, Value* trips, Value* condition, const Values& state,
                BuildBody build);

}  // namespace tercel::onnx
