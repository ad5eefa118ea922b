#include "tercel/inspect.h"

#include <fmt/ranges.h>

#include <map>

#include "base/error.h"
#include "engine/compile.h"
#include "engine/nested_backend.h"
#include "ir/operator.h"
#include "ir/text_form.h"
#include "tercel/text.h"
#include "tools/steps.h"

namespace tercel {
namespace {

std::string outputs_of(const Program& program, const Program::Step& step) {
  std::vector<std::string> outputs;
  for (const size_t index : step.outputs) {
    const Program::Slot& slot = program.slots[index];
    outputs.push_back(fmt::format("{}{}", name_of(slot.type), to_string(slot.shape)));
  }
  return fmt::format("{}", fmt::join(outputs, ", "));
}

// A quoted string that Graphviz shows as these lines. It would expand entities and escapes.
std::string label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (!text.empty()) text += "\\n";
    for (const char c : printable(line)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return '"' + text + '"';
}

// Constants are left out.
std::string graphviz_of(const Program& program, const std::vector<Inspection::Node>& nodes) {
  std::string text = "digraph model {\n  node [shape=box];\n";
  std::vector<std::string> writers(program.slots.size());
  const auto add = [&](const std::string& id, const std::string& attributes,
                       std::span<const size_t> reads, std::span<const size_t> writes) {
    text += fmt::format("  {} [{}];\n", id, attributes);
    for (const size_t slot : reads) {
      if (!writers[slot].empty()) text += fmt::format("  {} -> {};\n", writers[slot], id);
    }
    for (const size_t slot : writes) writers[slot] = id;
  };
  const auto port = [](const TensorInfo& tensor) {
    return "shape=ellipse, label=" + label({tensor.name, type_and_shape(tensor)});
  };
  for (size_t i = 0; i < program.inputs.size(); ++i)
    add(fmt::format("input{}", i), port(program.inputs[i]), {}, {&program.input_slots[i], 1});
  for (size_t i = 0; i < nodes.size(); ++i) {
    add(fmt::format("step{}", i),
        "label=" + label({nodes[i].description, nodes[i].kernel, nodes[i].outputs}),
        program.steps[i].inputs, program.steps[i].outputs);
  }
  for (size_t i = 0; i < program.outputs.size(); ++i)
    add(fmt::format("output{}", i), port(program.outputs[i]), {&program.output_slots[i], 1}, {});
  return text + "}\n";
}

}  // namespace

std::string type_and_shape(const TensorInfo& tensor) {
  std::string sizes;
  for (const auto& size : tensor.shape) {
    if (!sizes.empty()) sizes += ", ";
    sizes += std::visit([](const auto& value) { return fmt::to_string(value); }, size);
  }
  return fmt::format("{}[{}]", name_of(tensor.type), sizes);
}

Inspection inspect(const std::string& model, const Options& options) {
  check_options(options);
  Graph graph = load_graph(model);
  std::map<std::string_view, Inspection::OperatorCount> counts;
  for (const Node& node : graph.nodes()) ++counts[node.op->name].imported;

  Inspection result;
  for (passes::NearMiss& miss : optimize(graph, options)) {
    result.near_misses.push_back(
        {std::string(miss.rule), std::move(miss.node), std::move(miss.reason)});
  }
  result.text = to_text(graph);
  const auto program = lower(std::move(graph), options);
  result.inputs = program->inputs;
  result.outputs = program->outputs;
  for (const Program::Step& step : program->steps) {
    result.nodes.push_back({step.description, std::string(step.op->name), tools::kernel_name(step),
                            outputs_of(*program, step)});
    ++counts[step.op->name].compiled;
    counts[step.op->name].on_reference += uses_reference(step.kernel);
  }
  for (auto& [op, count] : counts) {
    count.op = op;
    result.operators.push_back(count);
  }
  result.graphviz = graphviz_of(*program, result.nodes);
  return result;
}

}  // namespace tercel
