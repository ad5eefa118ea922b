#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace tercel {

/// Adds nodes to a graph, checking each against its operator's schema and shape rule. A node that
/// is refused leaves the graph as it was.
///
///     Value* x = graph.add_input("x", ElementType::Float32, {graph.symbol("rows"), 8});
///     graph.add_output("y", builder.add("Softmax", {builder.add("Mul", {x, builder.scalar(2)})}));
class Builder {
 public:
  /// Adds at the end.
  explicit Builder(Graph& graph) : graph_(graph), position_(graph.nodes().end()) {}
  /// Adds just before `node`, under its name.
  Builder(Graph& graph, const Node& node)
      : graph_(graph), position_(node.position), name_(node.name) {}

  Graph& graph() const { return graph_; }
  /// Names the nodes added from now on.
  void set_name(std::string name) { name_ = std::move(name); }

  Node& add_node(std::string_view op, std::vector<Value*> inputs,
                 const Attributes& attributes = {});
  /// Adds a node, and returns its first output.
  Value* add(std::string_view op, std::vector<Value*> inputs, const Attributes& attributes = {}) {
    return add_node(op, std::move(inputs), attributes).outputs[0];
  }

  /// A constant of shape [].
  Value* scalar(double value, ElementType type = ElementType::Float32);
  /// An int64 tensor of shape [n], which is a constant unless a size is symbolic.
  Value* integers(const Dims& values);
  /// The same, of shape [].
  Value* integer(const Dim& value);
  /// `value` itself if it already has the type.
  Value* cast(Value* value, ElementType type);
  /// `value` itself if it already has the shape.
  Value* reshape(Value* value, const Dims& shape);

 private:
  Graph& graph_;
  std::list<Node>::iterator position_;
  std::string name_;
};

}  // namespace tercel
