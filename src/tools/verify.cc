// A divergence is found by bisection over the imported graph. Each trial compiles the model with
// the values that cross one cut as further outputs. No pass can change those, so each has a
// counterpart in the reference run, whatever is fused or laid out anew on either side.
#include "tercel/verify.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/relative_error.h"
#include "engine/compile.h"
#include "runtime/execution.h"
#include "tools/inputs.h"
#include "tools/steps.h"

namespace tercel {
namespace {

using Inputs = std::vector<tools::Input>;
using Divergence = Verification::Divergence;

double bound_of(Precision precision) {
  // int8 promises only a task's metric, so its figure merely tells noise from a fault.
  return precision == Precision::Full ? 1e-4 : precision == Precision::Fast ? 2e-3 : 1e-1;
}

Execution run(std::shared_ptr<const Program> program, const Inputs& inputs) {
  Execution execution(std::move(program));
  for (const tools::Input& input : inputs) execution.feed(input.name, input.tensor);
  execution.run();
  return execution;
}

double error_of(const std::string& output, const Execution& actual, const Execution& expected) {
  return relative_error(actual.fetch(output), expected.fetch(output));
}

// Makes outputs of the values of the first `cut` nodes: with `all`, of every one, and otherwise of
// those that are read beyond the cut. A value gets the same name in each import of a model.
std::vector<std::string> expose(Graph& graph, size_t cut, bool all) {
  size_t longest = 0;
  for (const GraphOutput& output : graph.outputs()) longest = std::max(longest, output.name.size());
  const std::string prefix(longest, '#');
  std::unordered_map<const Node*, size_t> places;
  for (const Node& node : graph.nodes()) places.emplace(&node, places.size());

  std::vector<std::string> names;
  const auto beyond = [&](const Node* node) { return places.at(node) >= cut; };
  for (const Node& node : graph.nodes()) {
    if (beyond(&node)) break;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Value* value = node.outputs[i];
      if (!all && !graph.is_output(value) && std::ranges::none_of(value->readers, beyond)) continue;
      names.push_back(fmt::format("{}{}.{}", prefix, places.at(&node), i));
      graph.add_output(names.back(), value);
    }
  }
  return names;
}

std::string kernel_behind(const Program& program, const std::string& output) {
  const auto index =
      std::ranges::find(program.outputs, output, &TensorInfo::name) - program.outputs.begin();
  const size_t slot = program.slots[program.output_slots[index]].root;
  for (const Program::Step& step : program.steps) {
    if (std::ranges::count(step.outputs, slot) > 0)
      return fmt::format("{}: {}", step.description, tools::kernel_name(step));
  }
  return "a pass, while compiling";
}

// `at_end` is the worst of the model's own outputs.
Divergence bisect(const std::string& model, const Inputs& inputs, double tolerance,
                  const Options& options, const Options& reference, Divergence at_end) {
  Graph whole = load_graph(model);
  std::vector<std::string> nodes;
  for (const Node& node : whole.nodes()) nodes.push_back(node.description());
  expose(whole, nodes.size(), true);
  const Execution expected = run(compile(std::move(whole), reference), inputs);

  Divergence found = std::move(at_end);
  size_t wrong = nodes.size();
  for (size_t right = 0; right + 1 < wrong;) {
    const size_t cut = (right + wrong) / 2;
    Graph graph = load_graph(model);
    const std::vector<std::string> names = expose(graph, cut, false);
    const Execution actual = run(compile(std::move(graph), options), inputs);
    const auto diverged = std::ranges::find_if(names, [&](const std::string& name) {
      return error_of(name, actual, expected) > tolerance;
    });
    if (diverged == names.end()) {
      right = cut;
    } else {
      wrong = cut;
      found = {.kernel = kernel_behind(actual.program(), *diverged),
               .error = error_of(*diverged, actual, expected)};
    }
  }
  found.node = nodes.at(wrong - 1);
  return found;
}

}  // namespace

Verification verify(const std::string& model, const InputSources& sources,
                    std::optional<double> tolerance, const Options& options) {
  check_options(options);
  Verification result{.tolerance = tolerance.value_or(bound_of(options.precision))};
  if (!(result.tolerance >= 0))
    fail(ErrorCode::InvalidArgument, "the tolerance must be 0 or more, got {}", result.tolerance);
  const Options reference{.device = "reference", .threads = options.threads};
  const auto program = compile(load_graph(model), options);
  const Inputs inputs = tools::make_inputs(program->inputs, sources, tools::Missing::Generate);
  const Execution actual = run(program, inputs);
  const Execution expected = run(compile(load_graph(model), reference), inputs);

  for (const TensorInfo& output : program->outputs)
    result.outputs.push_back({output.name, error_of(output.name, actual, expected)});
  const auto worst = std::ranges::max_element(result.outputs, {}, &Verification::Output::error);
  if (worst != result.outputs.end() && worst->error > result.tolerance) {
    result.divergence =
        bisect(model, inputs, result.tolerance, options, reference,
               {.kernel = kernel_behind(*program, worst->name), .error = worst->error});
  }
  return result;
}

}  // namespace tercel
