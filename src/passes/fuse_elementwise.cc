#include "passes/fuse_elementwise.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/builder.h"
#include "ops/chain.h"
#include "ops/operators.h"

namespace tercel::passes {
namespace {

// With more, a chain's operands no longer stay in the cache together.
constexpr size_t kMaxInputs = 8;
constexpr size_t kMaxLinks = 32;

using Positions = std::unordered_map<const Node*, size_t>;

// The nodes that end in one root, latest first.
class Group {
 public:
  Group(const Graph& graph, const Positions& positions, Node& root) : nodes_{&root} {
    // The latest producer goes first, so that all its readers have had their turn before it.
    for (size_t before = positions.at(&root); nodes_.size() < kMaxLinks;) {
      Node* latest = nullptr;
      for (const Value* input : inputs()) {
        if (input->producer && positions.at(input->producer) < before &&
            (!latest || positions.at(input->producer) > positions.at(latest)))
          latest = input->producer;
      }
      if (latest == nullptr) break;
      before = positions.at(latest);
      if (!can_join(graph, *latest)) continue;
      nodes_.push_back(latest);
      if (inputs().size() > kMaxInputs) nodes_.pop_back();
    }
  }

  const std::vector<Node*>& nodes() const { return nodes_; }

  std::vector<Value*> inputs() const {
    std::vector<Value*> result;
    for (const Node* node : std::views::reverse(nodes_)) {
      for (Value* input : node->inputs) {
        if (!contains(input->producer) && std::ranges::count(result, input) == 0)
          result.push_back(input);
      }
    }
    return result;
  }

  void replace(Graph& graph) const {
    std::vector<Value*> values = inputs();
    std::vector<ops::Link> links;
    for (const Node* node : std::views::reverse(nodes_)) {
      ops::Link& link = links.emplace_back(ops::Link{node->op, {}, node->attributes});
      for (Value* input : node->inputs)
        link.operands.push_back(std::ranges::find(values, input) - values.begin());
      values.push_back(node->outputs[0]);
    }
    Node& root = *nodes_.front();
    graph.replace(
        root.outputs[0],
        Builder(graph, root).add("Elementwise", inputs(), {{"program", ops::program_of(links)}}));
    graph.remove_if_dead(root);
  }

 private:
  bool contains(const Node* node) const { return std::ranges::count(nodes_, node) > 0; }

  // A value that is broadcast later is cheaper to compute once, on its own.
  bool can_join(const Graph& graph, const Node& node) const {
    if (!is_elementwise(*node.op)) return false;
    const Value* value = node.outputs[0];
    return value->shape == nodes_.front()->outputs[0]->shape && !graph.is_output(value) &&
           std::ranges::all_of(value->readers, [&](const Node* other) { return contains(other); });
  }

  std::vector<Node*> nodes_;
};

}  // namespace

void fuse_elementwise(Graph& graph) {
  Positions positions;
  for (const Node& node : graph.nodes()) positions.emplace(&node, positions.size());
  std::vector<Group> groups;
  std::unordered_set<const Node*> taken;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!is_elementwise(*node->op) || taken.contains(&*node)) continue;
    const Group& group = groups.emplace_back(graph, positions, *node);
    taken.insert(group.nodes().begin(), group.nodes().end());
  }
  for (const Group& group : groups) {
    if (group.nodes().size() > 1) group.replace(graph);
  }
}

}  // namespace tercel::passes
