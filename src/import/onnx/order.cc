// Sorts a graph's nodes, and drops what its outputs do not need.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "import/onnx/proto.h"

namespace tercel::onnx {
namespace {

using Name = std::string_view;
/// The index of the node that defines each name, or kGiven.
using Definitions = std::unordered_map<Name, size_t>;
constexpr size_t kGiven = SIZE_MAX;

std::vector<Name> names_read(const NodeProto& node) {
  std::vector<Name> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  std::erase(names, "");
  return names;
}

Definitions define_names(GraphProto& graph) {
  Definitions definitions;
  const auto define = [&](Name name, size_t node) {
    if (!definitions.emplace(name, node).second)
      fail(ErrorCode::InvalidFile, "the name '{}' is defined twice", name);
  };
  for (const TensorMessage& initializer : graph.initializers) define(initializer.name, kGiven);
  std::erase_if(graph.inputs,
                [&](const ValueInfoProto& input) { return definitions.contains(input.name); });
  for (const ValueInfoProto& input : graph.inputs) define(input.name, kGiven);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const Name output : graph.nodes[i].outputs) {
      if (!output.empty()) define(output, i);
    }
  }
  return definitions;
}

// A depth-first search, which keeps the order of a graph that is already sorted.
std::vector<size_t> sorted(const std::vector<NodeProto>& nodes, const Definitions& definitions) {
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(nodes.size());
  std::vector<size_t> order;
  std::vector<std::pair<size_t, std::vector<Name>>> path;
  const auto enter = [&](size_t node) {
    if (states[node] == State::Open) {
      fail(ErrorCode::InvalidFile, "the graph has a cycle: {} '{}' depends on its own output",
           nodes[node].op_type, nodes[node].name);
    }
    if (states[node] == State::Done) return;
    states[node] = State::Open;
    path.emplace_back(node, names_read(nodes[node]));
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      auto& [node, pending] = path.back();
      if (pending.empty()) {
        states[node] = State::Done;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const auto found = definitions.find(pending.back());
      pending.pop_back();
      if (found != definitions.end() && found->second != kGiven) enter(found->second);
    }
  }
  return order;
}

}  // namespace

void put_in_order(GraphProto& graph) {
  const Definitions definitions = define_names(graph);
  std::vector<size_t> last_first = sorted(graph.nodes, definitions);
  std::ranges::reverse(last_first);

  std::unordered_set<Name> needed;
  const auto need = [&](Name name) {
    if (needed.insert(name).second && !definitions.contains(name)) graph.captures.push_back(name);
  };
  for (const ValueInfoProto& output : graph.outputs) need(output.name);
  std::vector<NodeProto> kept;
  for (const size_t index : last_first) {
    NodeProto& node = graph.nodes[index];
    std::ranges::replace_if(
        node.outputs, [&](Name name) { return !needed.contains(name); }, Name());
    if (std::ranges::all_of(node.outputs, &Name::empty)) continue;
    for (const Name name : names_read(node)) need(name);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.initializers,
                [&](const TensorMessage& tensor) { return !needed.contains(tensor.name); });
}

}  // namespace tercel::onnx
