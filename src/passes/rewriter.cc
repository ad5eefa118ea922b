#include "passes/rewriter.h"

#include <algorithm>

namespace tercel::passes {
namespace {

const char* escaping_value(const Graph& graph, const Match& match) {
  const auto inside = [&](const Node* node) { return std::ranges::count(match.nodes(), node) > 0; };
  for (const Node* node : match.nodes()) {
    for (const Value* value : node->outputs) {
      if (value == match.root().outputs[0]) continue;
      if (graph.is_output(value)) return "an intermediate value is an output of the graph";
      if (!std::ranges::all_of(value->readers, inside))
        return "an intermediate value has another reader";
    }
  }
  return nullptr;
}

// Replaces a match, or returns why not.
const char* try_replacing(Graph& graph, const Rule& rule, const Match& match) {
  if (const char* reason = rule.guard ? rule.guard(match) : nullptr) return reason;
  if (const char* reason = escaping_value(graph, match)) return reason;
  Node& root = match.root();
  Value* old = root.outputs[0];
  // The fused node is named after the first of its nodes, which is usually the costly one.
  Builder builder(graph, root);
  builder.set_name(match.nodes().back()->name);
  Value* replacement = rule.replace(builder, match);
  if (replacement->type != old->type || replacement->shape != old->shape) {
    if (replacement->producer) graph.remove_if_dead(*replacement->producer);
    return "the result is broadcast to another shape";
  }
  graph.replace(old, replacement);
  graph.remove_if_dead(root);
  return nullptr;
}

bool apply(Graph& graph, Node& node, const Rule& rule, std::vector<NearMiss>& misses) {
  Match match;
  const char* reason = nullptr;
  const bool replaced = rule.pattern.match(node.outputs[0], match, [&] {
    reason = try_replacing(graph, rule, match);
    return reason == nullptr;
  });
  if (reason != nullptr && *reason != 0) misses.push_back({rule.name, node.description(), reason});
  return replaced;
}

}  // namespace

std::vector<NearMiss> rewrite(Graph& graph, std::span<const Rule> rules) {
  std::vector<NearMiss> misses;
  for (bool changed = true; changed;) {
    changed = false;
    misses.clear();
    // A rewrite adds and removes nodes only at or before its root, so `next` stays valid.
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      changed |= std::ranges::any_of(
          rules, [&](const Rule& rule) { return apply(graph, node, rule, misses); });
    }
  }
  return misses;
}

}  // namespace tercel::passes
