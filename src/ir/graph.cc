#include "ir/graph.h"

#include <algorithm>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/error.h"
#include "ir/operator.h"
#include "ir/procedure.h"

namespace tercel {
namespace {

constexpr size_t kMaxComplexity = 24;
// Smaller constants are aligned at once, so that shape rules and passes can read them in place.
constexpr size_t kAlignedBelow = 4096;

}  // namespace

Value constant_value(Tensor tensor) {
  Value value{.type = tensor.type(), .shape = Dims(tensor.shape().begin(), tensor.shape().end())};
  if (tensor.size() <= kMaxContents && !is_floating(tensor.type()) &&
      tensor.type() != ElementType::UInt64) {
    const Tensor wide = convert(tensor, ElementType::Int64);
    value.contents = Dims(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
  }
  value.constant = tensor.size() < kAlignedBelow ? tensor.aligned() : std::move(tensor);
  return value;
}

void Constraint::check(std::span<const int64_t> symbols) const {
  const int64_t value = actual.evaluate(symbols);
  const int64_t limit = bound.evaluate(symbols);
  if (value == limit || (relation == Relation::AtMost && value < limit) ||
      (relation == Relation::EqualOrOne && value == 1)) {
    return;
  }
  const char* qualifier = relation == Relation::AtMost       ? "at most "
                          : relation == Relation::EqualOrOne ? "1 or "
                                                             : "";
  fail(ErrorCode::InvalidArgument, "{} must be {}{}, got {}", subject, qualifier, limit, value);
}

const Operator& OperatorSet::get(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) fail(ErrorCode::Unsupported, "there is no operator {}", name);
  return found->second;
}

bool Node::is(std::string_view operator_name) const { return op->name == operator_name; }

std::string Node::description() const {
  const bool nested = attributes.find("procedure") != nullptr;
  const std::string_view kind =
      nested ? std::string_view(attributes.procedure("procedure").name) : op->name;
  return name.empty() ? std::string(kind) : fmt::format("{} '{}'", kind, name);
}

Dim Graph::add_symbol(Symbol symbol) {
  symbols_.push_back(std::move(symbol));
  return Dim::symbol(symbols_.size() - 1, symbols_.back().name);
}

Dim Graph::symbol(const std::string& name) {
  // Dims are compared by their text, so a name that is not a plain word is quoted.
  const bool plain =
      !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
      std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
  const std::string text = plain ? name : fmt::format("{:?}", name);
  auto [entry, added] = symbols_by_text_.try_emplace(text);
  if (added) entry->second = add_symbol({.name = text});
  return entry->second;
}

Dim Graph::late_symbol() {
  return add_symbol({.name = fmt::format("?{}", symbols_.size()), .late = true});
}

Dim Graph::abbreviated(const Dim& dim) {
  if (dim.complexity() <= kMaxComplexity) return dim;
  auto [entry, added] = symbols_by_text_.try_emplace(to_string(dim));
  if (added) {
    entry->second = add_symbol({fmt::format("${}", symbols_.size()), dim, is_late(dim)});
  }
  return entry->second;
}

bool Graph::is_late(const Dim& dim) const {
  return dim.uses([&](size_t index) { return symbols_[index].late; });
}

Value* Graph::add_input(std::string name, ElementType type, Dims shape) {
  if (std::ranges::count(inputs_, name, &Value::name) > 0) {
    fail(ErrorCode::InvalidArgument, "there are two inputs named '{}'", name);
  }
  for (const Dim& dim : shape) {
    if (!(dim.constant() >= 0) && !dim.symbol_index()) {
      fail(ErrorCode::InvalidArgument, "input '{}' has the size {}", name, to_string(dim));
    }
  }
  return inputs_.emplace_back(
      &values_.emplace_back(Value{std::move(name), type, std::move(shape)}));
}

Value* Graph::add_constant(Tensor tensor, std::string name) {
  Value& value = values_.emplace_back(constant_value(std::move(tensor)));
  value.name = std::move(name);
  return &value;
}

void Graph::add_output(std::string name, Value* value) {
  if (std::ranges::count(outputs_, name, &GraphOutput::name) > 0) {
    fail(ErrorCode::InvalidArgument, "there are two outputs named '{}'", name);
  }
  outputs_.push_back({std::move(name), value});
}

bool Graph::is_output(const Value* value) const {
  return std::ranges::count(outputs_, value, &GraphOutput::value) > 0;
}

void Graph::replace(Value* old, Value* replacement) {
  if (old == replacement) return;
  for (Node* reader : std::exchange(old->readers, {})) {
    *std::ranges::find(reader->inputs, old) = replacement;
    replacement->readers.push_back(reader);
  }
  for (GraphOutput& output : outputs_) {
    if (output.value == old) output.value = replacement;
  }
  if (replacement->name.empty()) replacement->name = old->name;
}

void Graph::remove_if_dead(Node& node) {
  const auto unread = [&](const Value* value) {
    return value->readers.empty() && !is_output(value);
  };
  const auto is_dead = [&](const Node& candidate) {
    return !candidate.data_dependent && std::ranges::all_of(candidate.outputs, unread);
  };
  if (!is_dead(node)) return;
  for (std::vector<Node*> dead{&node}; !dead.empty();) {
    Node* next = dead.back();
    dead.pop_back();
    for (Value* input : next->inputs) {
      if (input == nullptr) continue;
      input->readers.erase(std::ranges::find(input->readers, next));
      if (!unread(input)) continue;
      input->constant.reset();
      if (input->producer && is_dead(*input->producer)) dead.push_back(input->producer);
    }
    for (Value* output : next->outputs) *output = Value{};
    nodes_.erase(next->position);
  }
}

void Graph::remove_dead_nodes() {
  // A removal takes only earlier nodes with it, so the next position stays valid.
  for (auto next = nodes_.begin(); next != nodes_.end();) remove_if_dead(*next++);
}

}  // namespace tercel
