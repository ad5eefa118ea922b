#include "passes/pattern.h"

#include <algorithm>

#include "ir/operator.h"

namespace tercel::passes {

struct Pattern::Data {
  enum class Kind : uint8_t { Any, Constant, Operator, OneOf, Found };

  Kind kind;
  std::string_view name;
  std::string_view op;
  std::vector<Pattern> parts;
  bool (*find)(Value*, Match&) = nullptr;
};

using Kind = Pattern::Data::Kind;

Value* Match::operator[](std::string_view name) const {
  for (const auto& [bound, value] : bindings_) {
    if (bound == name) return value;
  }
  return nullptr;
}

Pattern::Pattern(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

Pattern Pattern::as(std::string_view name) const {
  Data named = *data_;
  named.name = name;
  return Pattern(std::move(named));
}

bool Pattern::match(Value* value, Match& match, FunctionRef<bool()> accept) const {
  if (value == nullptr) return false;
  if (data_->name.empty()) return match_here(value, match, accept);
  if (const Value* bound = match[data_->name]) return bound == value && accept();
  match.bindings_.emplace_back(data_->name, value);
  if (match_here(value, match, accept)) return true;
  match.bindings_.pop_back();
  return false;
}

bool Pattern::match_here(Value* value, Match& match, FunctionRef<bool()> accept) const {
  if (data_->kind == Kind::Any) return accept();
  if (data_->kind == Kind::Constant) return value->constant && accept();
  if (data_->kind == Kind::OneOf) {
    return std::ranges::any_of(
        data_->parts, [&](const Pattern& part) { return part.match(value, match, accept); });
  }
  if (data_->kind == Kind::Found) {
    const size_t before = match.nodes_.size();
    if (data_->find(value, match) && accept()) return true;
    match.nodes_.resize(before);
    return false;
  }
  Node* node = value->producer;
  if (node == nullptr || !node->is(data_->op) || node->outputs[0] != value) return false;
  match.nodes_.push_back(node);
  if (match_inputs(*node, 0, false, match, accept) ||
      (node->op->commutative && match_inputs(*node, 0, true, match, accept))) {
    return true;
  }
  match.nodes_.pop_back();
  return false;
}

bool Pattern::match_inputs(const Node& node, size_t index, bool swapped, Match& match,
                           FunctionRef<bool()> accept) const {
  if (index == data_->parts.size()) return accept();
  return data_->parts[index].match(node.input(swapped ? 1 - index : index), match, [&] {
    return match_inputs(node, index + 1, swapped, match, accept);
  });
}

Pattern any(std::string_view name) { return Pattern({.kind = Kind::Any, .name = name}); }
Pattern constant(std::string_view name) { return Pattern({.kind = Kind::Constant, .name = name}); }

Pattern op(std::string_view name, std::vector<Pattern> inputs) {
  return Pattern({.kind = Kind::Operator, .op = name, .parts = std::move(inputs)});
}

Pattern one_of(std::vector<Pattern> alternatives) {
  return Pattern({.kind = Kind::OneOf, .parts = std::move(alternatives)});
}

Pattern found(bool (*find)(Value*, Match&)) { return Pattern({.kind = Kind::Found, .find = find}); }

}  // namespace tercel::passes
