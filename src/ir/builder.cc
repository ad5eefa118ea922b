#include "ir/builder.h"

#include "base/convert.h"
#include "base/error.h"
#include "ir/inference.h"
#include "ir/operator.h"

namespace tercel {

Node& Builder::add_node(std::string_view op, std::vector<Value*> inputs,
                        const Attributes& attributes) {
  Node draft{.op = &graph_.operators().get(op), .name = name_, .inputs = std::move(inputs)};
  if (draft.inputs.size() < draft.op->inputs.size()) draft.inputs.resize(draft.op->inputs.size());
  try {
    draft.attributes = attributes.completed(draft.op->attributes);
    Inference inference(*draft.op, draft.inputs, draft.attributes, &graph_);
    draft.constraints = std::move(inference.constraints);
    draft.data_dependent = inference.data_dependent;
    for (Value& output : inference.outputs) {
      draft.outputs.push_back(&graph_.values_.emplace_back(std::move(output)));
    }
  } catch (const Error& error) {
    rethrow_in(draft.description(), error);
  }

  const auto position = graph_.nodes_.insert(position_, std::move(draft));
  Node& node = *position;
  node.position = position;
  for (Value* input : node.inputs) {
    if (input != nullptr) input->readers.push_back(&node);
  }
  for (Value* output : node.outputs) output->producer = &node;
  return node;
}

Value* Builder::scalar(double value, ElementType type) {
  return graph_.add_constant(convert(Tensor({}, std::vector{value}), type));
}

Value* Builder::integers(const Dims& values) {
  const auto known = constants_of(values);
  if (known) return graph_.add_constant(Tensor({std::ssize(values)}, *known));
  return add("Dimensions", {}, {{"values", values}});
}

Value* Builder::integer(const Dim& value) {
  if (value.constant()) return graph_.add_constant(Tensor({}, std::vector{*value.constant()}));
  return reshape(integers({value}), {});
}

Value* Builder::cast(Value* value, ElementType type) {
  return value->type == type ? value : add("Cast", {value}, {{"to", std::string(name_of(type))}});
}

Value* Builder::reshape(Value* value, const Dims& shape) {
  return value->shape == shape ? value : add("Reshape", {value}, {{"shape", shape}});
}

}  // namespace tercel
