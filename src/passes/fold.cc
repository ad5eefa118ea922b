#include "passes/fold.h"

#include <algorithm>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/shape.h"
#include "ir/call.h"
#include "ir/operator.h"

namespace tercel::passes {
namespace {

// Folding may add this many elements to a model; beyond it, computing them in each run is cheaper.
constexpr size_t kMaxGrowth = 1 << 20;
constexpr size_t kLeastWeightSize = 4096;

bool is_foldable(const Node& node) {
  if (!node.op->reference && !node.op->view) return false;
  for (const auto& [name, attribute] : node.attributes) {
    const Dims* dims = std::get_if<Dims>(&attribute);
    if (dims != nullptr && !constants_of(*dims)) return false;
  }
  size_t allowance = kMaxGrowth;
  for (const Value* input : node.inputs) {
    if (input != nullptr && !input->constant) return false;
    if (input != nullptr) allowance += input->constant->size();
  }
  return std::ranges::all_of(node.outputs, [&](const Value* output) {
    const auto shape = constants_of(output->shape);
    return shape && element_count(*shape) <= allowance;
  });
}

std::vector<Tensor> evaluate(const Node& node) {
  if (node.op->view) {
    const Tensor& x = *node.inputs[0]->constant;
    return {Tensor::view(x.type(), *constants_of(node.outputs[0]->shape), x.data(), x.owner())};
  }
  std::vector<Tensor> arguments(node.inputs.size());
  std::vector<Operand> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) continue;
    const Tensor& tensor = *node.inputs[i]->constant;
    arguments[i] = i == 0 && node.op->copies_bytes ? tensor : tensor.aligned();
    inputs[i] = Operand::of(arguments[i]);
  }
  std::vector<Tensor> results;
  results.reserve(node.outputs.size());
  std::vector<Operand> outputs;
  outputs.reserve(node.outputs.size());
  for (const Value* output : node.outputs) {
    outputs.push_back(
        Operand::of(results.emplace_back(output->type, *constants_of(output->shape))));
  }
  if (std::ranges::any_of(outputs, &Operand::size))
    node.op->reference({inputs, outputs, node.attributes});
  for (const Tensor& argument : arguments) evict_mapped(argument.owner(), argument.bytes());
  return results;
}

}  // namespace

std::optional<std::vector<Tensor>> folded_outputs(const Node& node) {
  if (!is_foldable(node)) return std::nullopt;
  if (node.is("Transpose") && node.inputs[0]->rank() == 2 &&
      node.inputs[0]->constant->size() >= kLeastWeightSize)
    return std::nullopt;
  return evaluate(node);
}

bool fold_node(Graph& graph, Node& node) {
  if (!is_foldable(node)) return false;
  try {
    const std::vector<Tensor> results = evaluate(node);
    for (size_t i = 0; i < results.size(); ++i)
      graph.replace(node.outputs[i], graph.add_constant(results[i]));
  } catch (const Error& error) {
    rethrow_in(node.description(), error);
  }
  graph.remove_if_dead(node);
  return true;
}

}  // namespace tercel::passes
