// Each rule here returns what takes the place of a node's output, or null to leave the node.
#include "passes/simplify.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/element_type.h"
#include "ir/operator.h"
#include "ops/operators.h"
#include "passes/fold.h"
#include "passes/rearrangement.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

bool all_are(const auto& items, int64_t wanted) {
  return std::ranges::all_of(items, [&](const auto& item) { return item == wanted; });
}

const Dims& shape_of(const Node& node) { return node.outputs[0]->shape; }
bool keeps_shape(const Node& node) { return node.inputs[0]->shape == shape_of(node); }

bool is_spelt_as_sizes(const Node& node) {
  if (node.is("Dimensions")) return true;
  const Node* source = node.is("Reshape") || node.is("Cast") ? node.inputs[0]->producer : nullptr;
  return source != nullptr && is_spelt_as_sizes(*source);
}

Value* from_contents(Builder& builder, const Node& node) {
  const Value& output = *node.outputs[0];
  // A Reshape to a symbolic shape would not fold, and would come back here for ever.
  if (!output.contents || !constants_of(output.shape)) return nullptr;
  if (!constants_of(*output.contents) && is_spelt_as_sizes(node)) return nullptr;
  return builder.cast(builder.reshape(builder.integers(*output.contents), output.shape),
                      output.type);
}

// Computes on the operand of an Expand, which is smaller, and expands the result.
Value* before_expanding(Builder& builder, const Node& node) {
  const auto is_expanded = [](const Value* input) { return made_by(input, "Expand") != nullptr; };
  const auto present = [&](const Value* input) { return input != nullptr && is_expanded(input); };
  if (std::ranges::none_of(node.inputs, present) || !is_elementwise(*node.op)) return nullptr;
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) {
    if (is_expanded(input)) input = input->producer->inputs[0];
  }
  return expanded(builder, builder.add(node.op->name, inputs, node.attributes), shape_of(node));
}

// The operand that a neutral element leaves as it is.
Value* beside(const Node& node, double neutral) {
  if (uniform_of(node.inputs[1]) == neutral) return node.inputs[0];
  return node.op->commutative && uniform_of(node.inputs[0]) == neutral ? node.inputs[1] : nullptr;
}

Value* broadcast_to_output(Builder& builder, const Node& node, Value* value) {
  return value ? expanded(builder, value, shape_of(node)) : nullptr;
}

Value* multiply(Builder& builder, const Node& node) {
  return broadcast_to_output(builder, node, beside(node, 1));
}

Value* divide(Builder& builder, const Node& node) {
  if (is_floating(node.outputs[0]->type) && uniform_of(node.inputs[0]) == 1.0)
    return expanded(builder, builder.add("Reciprocal", {node.inputs[1]}), shape_of(node));
  return multiply(builder, node);
}

// -0 + 0 is 0, so that sum stays unless `x` is itself a sum, whose zeros have no certain sign.
Value* add_or_subtract(Builder& builder, const Node& node) {
  Value* x = beside(node, 0);
  if (x == nullptr) return nullptr;
  const double zero = *uniform_of(node.inputs[x == node.inputs[0] ? 1 : 0]);
  const bool exact = !is_floating(x->type) || std::signbit(zero) == node.is("Add");
  const bool sum = made_by(x, "MatMul") || made_by(x, "LayerNorm");
  return exact || sum ? expanded(builder, x, shape_of(node)) : nullptr;
}

Value* power(Builder& builder, const Node& node) {
  const auto exponent = uniform_of(node.inputs[1]);
  if (exponent != 1.0 && exponent != 2.0 && exponent != 3.0) return nullptr;
  Value* result = node.inputs[0];
  for (int i = 1; i < *exponent; ++i) result = builder.add("Mul", {result, node.inputs[0]});
  return expanded(builder, result, shape_of(node));
}

Value* both_or_either(Builder& builder, const Node& node) {
  if (node.outputs[0]->type != ElementType::Bool) return nullptr;
  return broadcast_to_output(builder, node, beside(node, node.is("And") ? 1 : 0));
}

// A lower bound followed by an upper one is a Clip.
Value* upper_bound(Builder& builder, const Node& node) {
  const size_t side = scalar_of(node.inputs[1]) ? 0 : 1;
  const auto upper = scalar_of(node.inputs[1 - side]);
  const Node* inner = node.inputs[side]->producer;
  if (!upper || std::isnan(*upper) || !inner || !is_floating(node.outputs[0]->type)) return nullptr;
  const auto lower = inner->is("Relu")  ? 0.0
                     : inner->is("Max") ? scalar_of(inner->inputs[1])
                                        : std::nullopt;
  if (!lower || std::isnan(*lower)) return nullptr;
  return expanded(builder,
                  builder.add("Clip", {inner->inputs[0]}, {{"lower", *lower}, {"upper", *upper}}),
                  shape_of(node));
}

// transformers starts a mask that hides nothing from "position >= 0".
Value* less_or_equal(Builder& builder, const Node& node) {
  const auto bound = scalar_of(node.inputs[0]);
  if (!bound || *bound > 0 || !made_by(before_reshapes(node.inputs[1]), "Iota")) return nullptr;
  return expanded(builder, builder.scalar(1, ElementType::Bool), shape_of(node));
}

Value* where(Builder& builder, const Node& node) {
  const auto condition = uniform_of(node.inputs[0]);
  return condition ? expanded(builder, node.inputs[*condition != 0 ? 1 : 2], shape_of(node))
                   : nullptr;
}

Value* cast(Builder&, const Node& node) {
  return node.inputs[0]->type == node.outputs[0]->type ? node.inputs[0] : nullptr;
}

Value* reshape(Builder& builder, const Node& node) {
  Value* x = node.inputs[0];
  return keeps_shape(node) || made_by(x, "Reshape") ? reshaped(builder, x, shape_of(node))
                                                    : nullptr;
}

Value* expand(Builder& builder, const Node& node) {
  Value* x = node.inputs[0];
  if (const Node* inner = made_by(x, "Expand"))
    return expanded(builder, inner->inputs[0], shape_of(node));
  const Dims& shape = shape_of(node);
  return padded_shape(*x, shape.size()) == shape ? reshaped(builder, x, shape) : nullptr;
}

Value* transpose(Builder& builder, const Node& node) {
  const Integers& order = node.attributes.integers("order");
  const Node* expansion = made_by(node.inputs[0], "Expand");
  if (expansion == nullptr) return merged_transpose(builder, node.inputs[0], order);
  Value* x = expansion->inputs[0];
  x = reshaped(builder, x, padded_shape(*x, order.size()));
  return expanded(builder, transposed(builder, x, order), shape_of(node));
}

Value* slice(Builder&, const Node& node) {
  const bool whole = keeps_shape(node) && all_are(node.attributes.dims("starts"), 0) &&
                     all_are(node.attributes.integers("steps"), 1);
  return whole ? node.inputs[0] : nullptr;
}

// Picking one index of a transposed value is a Slice, which the Transpose can pass.
Value* gather(Builder& builder, const Node& node) {
  Value* x = node.inputs[0];
  const auto index = scalar_of(node.inputs[1]);
  const int64_t axis = node.attributes.integer("axis");
  if (!index || axis < 0) return nullptr;
  // A Reshape in between changes nothing about a first axis that it keeps.
  Value* source = before_reshapes(x);
  if (axis == 0 && source->rank() > 0 && source->shape[0] == x->shape[0]) x = source;
  if (!made_by(x, "Transpose")) return nullptr;
  if (*index < 0 || *index >= static_cast<double>(x->shape[axis].constant().value_or(0)))
    return nullptr;
  Dims starts(x->rank(), 0);
  Dims sizes = x->shape;
  starts[axis] = static_cast<int64_t>(*index);
  sizes[axis] = 1;
  const Attributes attributes{
      {"starts", starts}, {"sizes", sizes}, {"steps", Integers(x->rank(), 1)}};
  return builder.reshape(builder.add("Slice", {x}, attributes), shape_of(node));
}

Value* pad(Builder&, const Node& node) {
  const bool none =
      all_are(node.attributes.dims("before"), 0) && all_are(node.attributes.dims("after"), 0);
  return none ? node.inputs[0] : nullptr;
}

Value* resize(Builder&, const Node& node) {
  const auto is_one = [](double scale) { return scale == 0 || scale == 1; };
  // The other ways to map coordinates shift or crop even at the same size.
  const bool centred = !node.attributes.text("coordinates").starts_with("tf_");
  const bool same =
      keeps_shape(node) && std::ranges::all_of(node.attributes.numbers("scales"), is_one);
  return same && centred ? node.inputs[0] : nullptr;
}

Value* concat(Builder& builder, const Node& node) {
  const int64_t axis = node.attributes.integer("axis");
  if (axis < 0) return nullptr;
  std::vector<Value*> inputs = node.inputs;
  std::erase_if(inputs,
                [&](const Value* input) { return input->constant && input->shape[axis] == 0; });
  if (inputs.size() == 1) return builder.reshape(inputs[0], shape_of(node));
  if (inputs.empty() || inputs.size() == node.inputs.size()) return nullptr;
  return builder.reshape(builder.add("Concat", inputs, node.attributes), shape_of(node));
}

bool swaps_last_axes(const Node& node) {
  if (!node.is("Transpose") || node.inputs[0]->rank() < 2) return false;
  Integers order = node.attributes.integers("order");
  std::swap(order[order.size() - 2], order.back());
  return std::ranges::is_sorted(order);
}

Value* matmul(Builder& builder, const Node& node) {
  const Node* source = node.inputs[1]->producer;
  if (source == nullptr || !swaps_last_axes(*source)) return nullptr;
  return builder.add("MatMul", {node.inputs[0], source->inputs[0]},
                     {{"transposed", node.attributes.flag("transposed") ? 0 : 1}});
}

// Such a Transpose of a weight costs nothing as an attribute, and a copy if it is folded.
bool is_for_products(const Node& node) {
  return swaps_last_axes(node) && !node.outputs[0]->readers.empty() &&
         std::ranges::all_of(node.outputs[0]->readers, [&](const Node* reader) {
           return reader->is("MatMul") && reader->inputs[0] != node.outputs[0] &&
                  !reader->inputs[0]->constant;
         });
}

Value* simpler(Builder& builder, const Node& node) {
  static const std::unordered_map<std::string_view, Value* (*)(Builder&, const Node&)> kRules{
      {"Add", add_or_subtract},
      {"And", both_or_either},
      {"Cast", cast},
      {"Concat", concat},
      {"Div", divide},
      {"Expand", expand},
      {"Gather", gather},
      {"LessOrEqual", less_or_equal},
      {"MatMul", matmul},
      {"Min", upper_bound},
      {"Mul", multiply},
      {"Or", both_or_either},
      {"Pad", pad},
      {"Pow", power},
      {"Reshape", reshape},
      {"Resize", resize},
      {"Slice", slice},
      {"Sub", add_or_subtract},
      {"Transpose", transpose},
      {"Where", where}};
  if (node.outputs.size() != 1 || node.data_dependent) return nullptr;
  if (Value* sizes = from_contents(builder, node)) return sizes;
  const auto rule = kRules.find(node.op->name);
  Value* result = rule == kRules.end() ? nullptr : rule->second(builder, node);
  return result ? result : before_expanding(builder, node);
}

}  // namespace

void simplify(Graph& graph) {
  std::list<Node>& nodes = graph.nodes();
  for (auto next = nodes.begin(); next != nodes.end();) {
    Node& node = *next++;
    if (!is_for_products(node) && fold_node(graph, node)) continue;
    const size_t count = nodes.size();
    Builder builder(graph, node);
    Value* replacement = simpler(builder, node);
    if (replacement == nullptr) continue;
    // The sweep goes back over the new nodes, so that one sweep is enough.
    if (nodes.size() > count) next = std::prev(node.position, std::ssize(nodes) - count);
    graph.replace(node.outputs[0], replacement);
    graph.remove_if_dead(node);
  }
  graph.remove_dead_nodes();
}

}  // namespace tercel::passes
