#include "engine/nested_backend.h"

#include <fmt/ranges.h>

#include <set>

#include "engine/compile.h"
#include "ir/operator.h"
#include "ir/procedure.h"
#include "runtime/program.h"
#include "tercel/model.h"

namespace tercel {
namespace {

Procedure::Run runnable(const Model& model) {
  return [model](std::vector<Tensor> values) {
    std::vector<std::pair<std::string, Tensor>> inputs;
    inputs.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      inputs.emplace_back(model.inputs().at(i).name, std::move(values[i]));
    return model.run(inputs);
  };
}

}  // namespace

bool uses_reference(const Kernel& kernel) {
  return kernel.name.find("reference") != std::string::npos;
}

bool NestedBackend::supports(const Node& node) const { return node.is("Nested"); }

Kernel NestedBackend::compile(const Node& node) const {
  const Procedure& procedure = node.attributes.procedure("procedure");
  // It is gone before a run, in which several threads may compile further graphs.
  const auto untuned = std::make_shared<std::set<std::string_view>>();
  Procedure::Run run =
      procedure.prepare([options = options_, weak = std::weak_ptr(untuned)](Graph graph) {
        const auto program = tercel::compile(std::move(graph), options);
        if (const auto operators = weak.lock()) {
          for (const Program::Step& step : program->steps) {
            if (uses_reference(step.kernel)) operators->insert(step.op->name);
          }
        }
        return runnable(Model(program));
      });
  std::string name = "nested " + procedure.name;
  if (!untuned->empty())
    name += fmt::format(", with the reference of {}", fmt::join(*untuned, ", "));
  return {name, [run = std::move(run)](const Call& call) {
            std::vector<Tensor> inputs;
            inputs.reserve(call.inputs.size());
            for (const Operand& input : call.inputs) {
              inputs.push_back(
                  Tensor::view(input.type, {input.shape.begin(), input.shape.end()}, input.data));
            }
            *call.results = run(std::move(inputs));
          }};
}

}  // namespace tercel
