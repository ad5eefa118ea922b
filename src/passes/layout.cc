#include "passes/layout.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "ir/inference.h"
#include "ir/operator.h"
#include "ops/operators.h"
#include "passes/rearrangement.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

// Symbolic sizes are compared at this value of every symbol.
constexpr int64_t kNominalSize = 64;
constexpr size_t kMaxOrdersTried = 4;

const Integers& order_of(const Node& transpose) { return transpose.attributes.integers("order"); }

bool works_in_any_order(const Node& node) {
  if (node.outputs.size() != 1 || node.outputs[0]->rank() < 2 || node.data_dependent) return false;
  if (node.is("Resize")) return node.attributes.numbers("region").empty();
  return is_elementwise(*node.op) || node.is("Concat") || node.is("Slice") || node.is("Pad") ||
         node.is("Reduce") || node.is("Softmax") || node.is("Expand");
}

// Every list among the attributes of these operators has one entry for each axis, or none.
Attributes permuted_attributes(const Node& node, const Integers& order) {
  const Integers place = inverse(order);
  Attributes result = node.attributes;
  for (const auto& [name, attribute] : node.attributes) {
    if (name == "axis") {
      result.set(name, place[resolve_axis(std::get<int64_t>(attribute), order.size())]);
    } else if (name == "axes") {
      Integers axes = std::get<Integers>(attribute);
      for (int64_t& axis : axes) axis = place[resolve_axis(axis, order.size())];
      std::ranges::sort(axes);
      result.set(name, axes);
    } else if (const auto* sizes = std::get_if<Dims>(&attribute)) {
      result.set(name, permuted(*sizes, order));
    } else if (const auto* steps = std::get_if<Integers>(&attribute)) {
      result.set(name, permuted(*steps, order));
    } else if (const auto* scales = std::get_if<Numbers>(&attribute); scales && !scales->empty()) {
      result.set(name, permuted(*scales, order));
    }
  }
  return result;
}

// The Transpose that `reader` is, or that alone reads it if it is a Reshape.
Node* transpose_at(const Graph& graph, Node* reader) {
  if (reader->is("Reshape")) {
    const Value* output = reader->outputs[0];
    if (output->readers.size() != 1 || graph.is_output(output)) return nullptr;
    reader = output->readers[0];
  }
  return reader->is("Transpose") ? reader : nullptr;
}

void replace_node(Graph& graph, Node& node, Value* replacement) {
  graph.replace(node.outputs[0], replacement);
  graph.remove_if_dead(node);
}

// Makes `node` compute in `order`, between Transposes that merge with their neighbours.
void reorder(Graph& graph, Node& node, const Integers& order) {
  Builder builder(graph, node);
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) {
    if (input->constant && input->constant->size() == 1) continue;
    input =
        transposed(builder, reshaped(builder, input, padded_shape(*input, order.size())), order);
  }
  Value* result = builder.add(node.op->name, inputs, permuted_attributes(node, order));
  Value* restored = builder.add("Transpose", {result}, {{"order", inverse(order)}});
  replace_node(graph, node, builder.reshape(restored, node.outputs[0]->shape));

  std::vector<Node*> following;
  following.reserve(restored->readers.size());
  for (Node* reader : restored->readers) following.push_back(transpose_at(graph, reader));
  for (Node* next : following) {
    if (next == nullptr) continue;
    Builder merger(graph, *next);
    if (Value* merged = merged_transpose(merger, next->inputs[0], order_of(*next)))
      replace_node(graph, *next, merged);
  }
}

class Sizes {
 public:
  explicit Sizes(const Graph& graph) {
    for (const Symbol& symbol : graph.symbols())
      symbols_.push_back(symbol.definition ? nominal(*symbol.definition) : kNominalSize);
  }

  double bytes(const Value& value) const {
    auto total = static_cast<double>(size_of(value.type));
    for (const Dim& size : value.shape) total *= static_cast<double>(nominal(size));
    return total;
  }

 private:
  int64_t nominal(const Dim& size) const {
    if (size.uses([&](size_t symbol) { return symbol >= symbols_.size(); })) return kNominalSize;
    try {
      return std::max<int64_t>(size.evaluate(symbols_), 1);
    } catch (const Error&) {
      return kNominalSize;  // No run has these sizes.
    }
  }

  Integers symbols_;
};

// What an order changes. Below zero is better.
struct Cost {
  double bytes = 0;
  /// Transposes in front of the region. Behind it they keep no node from fusing with its producer.
  int in_front = 0;

  auto operator<=>(const Cost&) const = default;
};

class Region {
 public:
  /// `nodes` are in the graph's order.
  Region(Graph& graph, const Sizes& sizes, std::span<Node* const> nodes)
      : graph_(graph),
        sizes_(sizes),
        nodes_(nodes),
        members_(nodes.begin(), nodes.end()),
        rank_(nodes[0]->outputs[0]->rank()) {
    std::unordered_set<const Value*> seen;
    for (const Node* node : nodes) {
      for (Value* input : node->inputs) {
        if (input->constant || members_.contains(input->producer) || !seen.insert(input).second)
          continue;
        inputs_.push_back(input);
        if (const Node* source = made_by(input, "Transpose")) consider(inverse(order_of(*source)));
      }
      for (const Node* reader : node->outputs[0]->readers) {
        if (reader->is("Transpose")) consider(order_of(*reader));
      }
    }
  }

  /// Takes the best order, and returns whether that is another than it had.
  bool improve() const {
    const Integers* best = nullptr;
    Cost least;
    for (const Integers& order : orders_) {
      if (const Cost cost = cost_of(order); cost < least) {
        least = cost;
        best = &order;
      }
    }
    if (best == nullptr) return false;
    for (Node* node : nodes_) reorder(graph_, *node, *best);
    return true;
  }

 private:
  void consider(const Integers& order) {
    if (order.size() == rank_ && orders_.size() < kMaxOrdersTried &&
        std::ranges::count(orders_, order) == 0)
      orders_.push_back(order);
  }

  // Whether `input`, and the Reshapes and the Transpose behind it, serve only this region.
  bool owns(const Value* input) const {
    const auto is_member = [&](const Node* reader) { return members_.contains(reader); };
    if (graph_.is_output(input) || !std::ranges::all_of(input->readers, is_member)) return false;
    while (const Node* reshape = made_by(input, "Reshape")) {
      input = reshape->inputs[0];
      if (input->readers.size() != 1 || graph_.is_output(input)) return false;
    }
    return true;
  }

  Cost input_cost(Value* input, const Integers& order) const {
    const Dims shape = padded_shape(*input, rank_);
    const double bytes = sizes_.bytes(*input);
    const bool moves = Rearrangement(shape, order).moves();
    const Cost alone{moves * bytes, moves};
    const Node* source = made_by(before_reshapes(input), "Transpose");
    // A Transpose between two members is already counted as one behind the region.
    if (source == nullptr || members_.contains(before_reshapes(source->inputs[0])->producer))
      return alone;
    Rearrangement both(source->inputs[0]->shape, order_of(*source));
    const bool moved = both.moves();
    if ((moved && !moves) || !both.append(shape, order)) return alone;
    const bool undone = source == input->producer && order_of(*source) == inverse(order);
    return {(both.moves() - (moved && owns(input))) * bytes, undone ? -1 : 0};
  }

  double output_cost(const Value* output, const Integers& order) const {
    const Rearrangement restoring(permuted(output->shape, order), inverse(order));
    bool restored = graph_.is_output(output);
    int added = 0;
    for (Node* reader : output->readers) {
      if (members_.contains(reader)) continue;
      const Node* next = transpose_at(graph_, reader);
      const bool moved = next && Rearrangement(next->inputs[0]->shape, order_of(*next)).moves();
      Rearrangement both = restoring;
      if (moved && both.append(next->inputs[0]->shape, order_of(*next))) {
        added += both.moves() - 1;
      } else {
        restored = true;
      }
    }
    return (added + (restored && restoring.moves())) * sizes_.bytes(*output);
  }

  Cost cost_of(const Integers& order) const {
    Cost total;
    for (Value* input : inputs_) {
      const Cost cost = input_cost(input, order);
      total.bytes += cost.bytes;
      total.in_front += cost.in_front;
    }
    const auto last = static_cast<int64_t>(rank_) - 1;
    for (const Node* node : nodes_) {
      total.bytes += output_cost(node->outputs[0], order);
      // A softmax across rows is about as much slower as a Transpose costs.
      if (node->is("Softmax") && order.back() != last &&
          resolve_axis(node->attributes.integer("axis"), rank_) == rank_ - 1) {
        total.bytes += sizes_.bytes(*node->outputs[0]);
      }
    }
    return total;
  }

  Graph& graph_;
  const Sizes& sizes_;
  std::span<Node* const> nodes_;
  std::unordered_set<const Node*> members_;
  size_t rank_;
  std::vector<Value*> inputs_;
  std::vector<Integers> orders_;
};

// Nodes of one rank are connected if one reads the other, or both read a value that is no constant.
std::vector<std::vector<Node*>> find_regions(Graph& graph) {
  constexpr size_t kNone = SIZE_MAX;
  std::unordered_map<const Node*, size_t> region_of;
  for (const Node& node : graph.nodes()) {
    if (works_in_any_order(node)) region_of[&node] = kNone;
  }
  std::vector<std::vector<Node*>> regions;
  for (Node& seed : graph.nodes()) {
    const auto entry = region_of.find(&seed);
    if (entry == region_of.end()) continue;
    if (entry->second == kNone) {
      std::vector<const Node*> pending;
      std::unordered_set<const Value*> seen;
      const auto join = [&](const Node* node) {
        const auto found = region_of.find(node);
        if (found == region_of.end() || found->second != kNone ||
            node->outputs[0]->rank() != seed.outputs[0]->rank())
          return;
        found->second = regions.size();
        pending.push_back(node);
      };
      const auto spread = [&](const Value* value) {
        if (value->constant || !seen.insert(value).second) return;
        join(value->producer);
        std::ranges::for_each(value->readers, join);
      };
      for (join(&seed); !pending.empty();) {
        const Node* node = pending.back();
        pending.pop_back();
        std::ranges::for_each(node->inputs, spread);
        spread(node->outputs[0]);
      }
      regions.emplace_back();
    }
    regions[entry->second].push_back(&seed);
  }
  return regions;
}

}  // namespace

void choose_layouts(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), [](const Node& node) { return node.is("Transpose"); }))
    return;
  const Sizes sizes(graph);
  for (const std::vector<Node*>& nodes : find_regions(graph)) {
    if (Region(graph, sizes, nodes).improve() || nodes.size() == 1) continue;
    // A Transpose may still pass the first few nodes, up to one that enlarges its value.
    for (Node* const& node : nodes) Region(graph, sizes, {&node, 1}).improve();
  }
}

void drop_idle_transposes(Graph& graph) {
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (!node.is("Transpose") || Rearrangement(node.inputs[0]->shape, order_of(node)).moves())
      continue;
    Builder builder(graph, node);
    replace_node(graph, node, reshaped(builder, node.inputs[0], node.outputs[0]->shape));
  }
}

bool was_channels_last(const Value* value) {
  constexpr int kMaxDistance = 8;
  for (int distance = 0; distance < kMaxDistance && value->producer; ++distance) {
    const Node& node = *value->producer;
    if (node.is("Transpose")) {
      const Integers& order = order_of(node);
      return order.size() > 2 && order[0] == 0 && order[1] + 1 == std::ssize(order);
    }
    if (!works_in_any_order(node)) break;
    value = node.inputs[node.inputs[0]->constant ? node.inputs.size() - 1 : 0];
  }
  return false;
}

}  // namespace tercel::passes
