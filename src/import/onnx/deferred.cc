// Nodes whose arguments only a run knows. Such a node is imported and compiled when it runs, with
// those arguments as constants.
#include <algorithm>

#include "import/onnx/scope.h"
#include "ops/nested.h"
#include "ops/operators.h"

namespace tercel::onnx {
namespace {

struct DeferredNode {
  struct Input {
    std::optional<Tensor> constant;
    /// Its place among the inputs of the run, unless it is a constant or is left out.
    std::optional<size_t> fed;
  };

  Graph operator()(const ops::Specialization& run) const {
    Import import{document};
    const Opsets opsets{{proto.domain, opset}};
    Graph graph(operators());
    std::vector<Value*> values;
    values.reserve(inputs.size());
    for (const auto& [constant, fed] : inputs) {
      values.push_back(constant ? graph.add_constant(*constant)
                       : fed    ? run.add_input(graph, *fed)
                                : nullptr);
    }
    const Outputs outputs = Scope(import, graph, opsets).import_node(proto, values);
    for (const size_t index : wanted) graph.add_output(std::to_string(index), outputs.at(index));
    graph.remove_dead_nodes();
    return graph;
  }

  std::shared_ptr<const Document> document;
  NodeProto proto;
  int64_t opset;
  std::vector<Input> inputs;
  std::vector<size_t> wanted;
};

}  // namespace

Outputs Scope::defer(const OnnxNode& node, const std::vector<Value*>& inputs,
                     const Outputs& guesses, size_t first_guessed_symbol) {
  DeferredNode deferred{import_.document, node.proto_, node.opset()};
  std::vector<Value*> fed;
  std::vector<bool> is_argument;
  for (size_t i = 0; i < inputs.size(); ++i) {
    DeferredNode::Input& input = deferred.inputs.emplace_back();
    if (inputs[i] == nullptr) continue;
    input.constant = inputs[i]->constant;
    if (input.constant) continue;
    input.fed = fed.size();
    fed.push_back(inputs[i]);
    is_argument.push_back(std::ranges::count(node.arguments_, i) > 0);
  }

  std::vector<Procedure::Result> results;
  for (size_t i = 0; i < guesses.size(); ++i) {
    if (guesses[i] == nullptr || !node.wants(i)) continue;
    deferred.wanted.push_back(i);
    Procedure::Result& result = results.emplace_back(Procedure::Result{guesses[i]->type});
    for (const Dim& size : guesses[i]->shape) {
      const bool guessed =
          guessing_ || size.uses([&](size_t symbol) { return symbol >= first_guessed_symbol; });
      result.shape.push_back(guessed ? std::nullopt : std::optional(size));
    }
  }

  Builder builder(graph_);
  builder.set_name(std::string(node.proto_.name));
  const std::vector<Value*> made = ops::add_specialized(builder, std::string(node.op_type()), fed,
                                                        is_argument, std::move(results), deferred);
  Outputs outputs(std::vector<Value*>(guesses.size()));
  for (size_t i = 0; i < made.size(); ++i) outputs[deferred.wanted[i]] = made[i];
  return outputs;
}

}  // namespace tercel::onnx
