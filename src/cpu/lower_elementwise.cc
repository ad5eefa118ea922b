// Every element-wise operator, alone or in a chain.
#include <optional>

#include "base/convert.h"
#include "base/error.h"
#include "cpu/kernels/chain.h"
#include "cpu/lowering.h"
#include "ops/chain.h"

namespace tercel::cpu {
namespace {

// The exponent of a Pow, if it is one constant.
double exponent_of(const ops::Link& link, const Node& node) {
  const Value* value = link.op->name == "Pow" ? node.input(link.operands[1]) : nullptr;
  if (value == nullptr || !value->constant || value->constant->size() != 1) return 0;
  return convert(*value->constant, ElementType::Float64).values<double>()[0];
}

Chain::Step step_of(const ops::Link& link, const Node& node, const RowKernels& rows,
                    ElementType type, ElementType result) {
  std::array<float, 2> parameters{};
  for (size_t count = 0; const auto& [name, value] : link.attributes) {
    if (const auto* number = std::get_if<double>(&value)) parameters.at(count++) = *number;
  }
  const double exponent = exponent_of(link, node);
  const std::string_view op = exponent == 2 ? "Mul" : exponent == 3 ? "Cube" : link.op->name;
  return {step_kernel(rows, op, type, result, parameters),
          exponent == 2 ? std::vector(2, link.operands[0]) : link.operands};
}

std::optional<Chain> chain_of(const Node& node, const InstructionSet& set) {
  const std::vector<ops::Link> links = ops::links_of(node);
  if (links.empty() || links.size() > Chain::kMaxSteps || node.inputs.size() > Chain::kMaxInputs)
    return std::nullopt;
  std::vector<ElementType> types(node.inputs.size());
  std::ranges::transform(node.inputs, types.begin(), &Value::type);
  types = ops::value_types(links, types);
  std::vector<Chain::Step> steps;
  for (const ops::Link& link : links) {
    steps.push_back(step_of(link, node, *set.rows, types[link.operands.back()],
                            types[node.inputs.size() + steps.size()]));
    if (!steps.back().kernel) return std::nullopt;
  }
  std::vector<size_t> element_bytes(types.size());
  std::ranges::transform(types, element_bytes.begin(), size_of);
  return Chain(set.copy, std::move(steps), std::move(element_bytes));
}

void run_chain(const Chain& chain, const Call& call) {
  const Operand& output = call.outputs[0];
  std::array<const std::byte*, Chain::kMaxInputs> inputs{};
  std::ranges::transform(call.inputs, inputs.begin(), &Operand::as<std::byte>);
  Loops<Chain::kMaxInputs> loops;
  for (size_t axis = 0; axis < output.rank(); ++axis) {
    Loops<Chain::kMaxInputs>::Offsets strides{};
    std::ranges::transform(call.inputs, strides.begin(), [&](const Operand& input) {
      return stride_along(input.shape, axis, output.rank()) * size_of(input.type);
    });
    loops.add(output.shape[axis], strides);
  }
  chain.run(loops, inputs, output.as<std::byte>(), call.threads, call.scratch);
}

Kernel compile_chain(const Node& node, const Context& context) {
  const auto chain = std::make_shared<const Chain>(*chain_of(node, context.set));
  return {fmt::format("element-wise, {}", context.set.name),
          [chain](const Call& call) { run_chain(*chain, call); },
          [chain](const Call& call) { return chain->scratch_bytes(call.threads); }};
}

}  // namespace

std::vector<Lowering> elementwise_lowerings() {
  return {
      {.accepts = [](const Node& node,
                     const Context& context) { return chain_of(node, context.set).has_value(); },
       .compile = compile_chain,
       .any_type = true}};
}

}  // namespace tercel::cpu
