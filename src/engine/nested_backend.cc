#include "engine/nested_backend.h"

#include "engine/compile.h"
#include "ir/procedure.h"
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

bool NestedBackend::supports(const Node& node) const { return node.is("Nested"); }

Kernel NestedBackend::compile(const Node& node) const {
  const Procedure& procedure = node.attributes.procedure("procedure");
  Procedure::Run run = procedure.prepare([options = options_](Graph graph) {
    return runnable(Model(tercel::compile(std::move(graph), options)));
  });
  return {"nested " + procedure.name, [run = std::move(run)](const Call& call) {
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
