#include <algorithm>
#include <unordered_map>

#include "ir/operator.h"
#include "passes/simplify.h"

namespace tercel::passes {
namespace {

// Comparing larger constants would read every weight.
constexpr size_t kMaxComparedBytes = 128;

class Duplicates {
 public:
  /// The first constant seen that equals `value`.
  Value* first_like(Value* value) {
    const Tensor& tensor = *value->constant;
    std::string key;
    append(key, tensor.type());
    append(key, tensor.shape().size());
    for (const int64_t size : tensor.shape()) append(key, size);
    for (const std::byte byte : tensor.bytes()) append(key, byte);
    return constants_.try_emplace(std::move(key), value).first->second;
  }

  /// The first node seen that computes what `node` does.
  Node* first_like(Node* node) {
    std::string key(node->op->name);
    for (const Value* input : node->inputs) append(key, reinterpret_cast<uintptr_t>(input));
    // Sizes are in the key because the many Slices of one Split differ in nothing else.
    for (const auto& [name, attribute] : node->attributes) {
      if (const Dims* sizes = std::get_if<Dims>(&attribute)) {
        for (const Dim& size : *sizes) append(key, size.constant().value_or(-1));
      }
    }
    std::vector<Node*>& alike = nodes_[std::move(key)];
    const auto found = std::ranges::find(alike, node->attributes, &Node::attributes);
    return found == alike.end() ? alike.emplace_back(node) : *found;
  }

 private:
  static void append(std::string& key, auto item) {
    key.append(reinterpret_cast<const char*>(&item), sizeof(item));
  }

  std::unordered_map<std::string, Value*> constants_;
  std::unordered_map<std::string, std::vector<Node*>> nodes_;
};

}  // namespace

void merge_duplicates(Graph& graph) {
  Duplicates duplicates;
  for (Node& node : graph.nodes()) {
    for (Value* input : node.inputs) {
      if (input && input->constant && input->constant->bytes().size() <= kMaxComparedBytes)
        graph.replace(input, duplicates.first_like(input));
    }
    if (node.data_dependent) continue;
    const Node* first = duplicates.first_like(&node);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      graph.replace(node.outputs[i], first->outputs[i]);
  }
  graph.remove_dead_nodes();
}

}  // namespace tercel::passes
