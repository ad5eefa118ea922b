#include "tercel/inspect.h"

#include <fmt/core.h>

#include <memory>

#include "model_command.h"
#include "subcommands.h"

namespace tercel::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

void print_inspection_json(const Inspection& model) {
  const auto count_record = [](const Inspection::OperatorCount& count) {
    return Record{{"operator", count.op},
                  {"imported", count.imported},
                  {"compiled", count.compiled},
                  {"on_reference", count.on_reference}};
  };
  const auto node_record = [](const Inspection::Node& node) {
    return Record{{"node", node.description},
                  {"operator", node.op},
                  {"kernel", node.kernel},
                  {"outputs", node.outputs}};
  };
  const auto miss_record = [](const Inspection::NearMiss& miss) {
    return Record{{"fusion", miss.fusion}, {"node", miss.node}, {"reason", miss.reason}};
  };
  print_json({}, {{"inputs", records_of(model.inputs, record_of)},
                  {"outputs", records_of(model.outputs, record_of)},
                  {"operators", records_of(model.operators, count_record)},
                  {"nodes", records_of(model.nodes, node_record)},
                  {"near_misses", records_of(model.near_misses, miss_record)}});
}

void print_inspection(const Inspection& model, bool nodes) {
  Rows rows;
  for (const TensorInfo& input : model.inputs)
    rows.push_back({"input", input.name, type_and_shape(input)});
  for (const TensorInfo& output : model.outputs)
    rows.push_back({"output", output.name, type_and_shape(output)});
  print_table("<<<", rows);

  rows = {{}, {"operator", "imported", "compiled", "on reference"}};
  for (const auto& [op, imported, compiled, on_reference] : model.operators) {
    rows.push_back(
        {op, std::to_string(imported), std::to_string(compiled), std::to_string(on_reference)});
  }
  print_table("<>>>", rows);

  rows = {{}, {"node", "kernel", "outputs"}};
  for (const Inspection::Node& node : model.nodes)
    rows.push_back({node.description, node.kernel, node.outputs});
  if (nodes) print_table("<<<", rows);

  rows = {{}, {"missed fusion", "because", "at"}};
  for (const auto& [fusion, node, reason] : model.near_misses)
    rows.push_back({fusion, reason, node});
  if (!model.near_misses.empty()) print_table("<<<", rows);
}

}  // namespace

void add_inspect(Command root) {
  struct Arguments : ModelArguments {
    bool nodes = false;
    std::string graph;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = root.subcommand("inspect", "Show what a model is compiled to");
  const Argument nodes =
      command.flag("--nodes", arguments->nodes, "Also list each node and its kernel");
  const Argument graph = command.text("--graph", "FORM", arguments->graph,
                                      "Print only the compiled graph, as text or graphviz");
  graph.excludes(nodes);
  arguments->add_to(command);
  command.on_run([arguments, graph] {
    if (graph.given() && arguments->graph != "text" && arguments->graph != "graphviz")
      throw UsageError(fmt::format("--graph takes text or graphviz, not '{}'", arguments->graph));
    const Inspection model = inspect(arguments->model, arguments->engine);
    if (graph.given()) {
      const std::string& shown = arguments->graph == "text" ? model.text : model.graphviz;
      return arguments->json ? print_json(Record{{"graph", shown}}) : print(shown);
    }
    arguments->json ? print_inspection_json(model) : print_inspection(model, arguments->nodes);
  });
}

}  // namespace tercel::cli
