#include <algorithm>

#include "passes/fusions.h"

namespace tercel::passes {
namespace {

bool is_resized(const Value* value) { return value->producer && value->producer->is("Resize"); }

size_t place_of_resized(const Node& concat) {
  return std::ranges::find_if(concat.inputs, is_resized) - concat.inputs.begin();
}

bool find_resized_part(Value* value, Match& match) {
  Node* concat = value->producer;
  if (!concat || !concat->is("Concat") || std::ranges::none_of(concat->inputs, is_resized))
    return false;
  match.include(concat);
  match.include(concat->inputs[place_of_resized(*concat)]->producer);
  return true;
}

const char* cannot_join(const Match& match) {
  const Node& concat = match.root();
  const Value* part = concat.inputs[place_of_resized(concat)];
  const int64_t axis = concat.attributes.integer("axis");
  if (part->rank() < 2 || (axis != -1 && axis + 1 != std::ssize(part->shape)))
    return "the parts are not joined along their channels";
  if (part->shape.back() != part->producer->input(0)->shape.back())
    return "the channels are resized";
  return std::ranges::count(concat.inputs, part) > 1 ? "the resized part is there twice" : nullptr;
}

Value* join(Builder& builder, const Match& match) {
  const size_t place = place_of_resized(match.root());
  std::vector<Value*> inputs = match.root().inputs;
  const Node& resize = *inputs[place]->producer;
  inputs[place] = resize.input(0);
  return builder.add("ResizeConcat", inputs,
                     Attributes(resize.attributes).set("place", static_cast<int64_t>(place)));
}

}  // namespace

std::vector<Rule> resize_fusions() {
  return {{"resize into place", found(find_resized_part), cannot_join, join}};
}

}  // namespace tercel::passes
