#include "ir/inference.h"

#include <algorithm>

#include "base/element_type.h"
#include "base/error.h"
#include "base/shape.h"
#include "ir/operator.h"

namespace tercel {

using Relation = Constraint::Relation;

Inference::Inference(const Operator& op, std::span<const Value* const> inputs,
                     const Attributes& attributes, Graph* graph)
    : op_(op), inputs_(inputs), attributes_(attributes), graph_(graph) {
  const bool repeats = !op.inputs.empty() && op.inputs.back().ends_with('*');
  if (!repeats && inputs.size() > op.inputs.size()) {
    fail(ErrorCode::InvalidArgument, "expected at most {} inputs, got {}", op.inputs.size(),
         inputs.size());
  }
  for (size_t i = 0; i < std::max(inputs.size(), op.inputs.size()); ++i) {
    if (!has(i) && !op.inputs[std::min(i, op.inputs.size() - 1)].ends_with('?')) {
      fail(ErrorCode::InvalidArgument, "input '{}' is missing", input_name(i));
    }
  }
  op.infer(*this);
}

std::string_view Inference::input_name(size_t index) const {
  const std::string_view name = op_.inputs[std::min(index, op_.inputs.size() - 1)];
  return name.substr(0, name.find_first_of("?*"));
}

void Inference::require_type(size_t index, ElementType type) const {
  if (!has(index) || input(index).type == type) return;
  fail(ErrorCode::InvalidArgument, "input '{}' must be {}, got {}", input_name(index),
       name_of(type), name_of(input(index).type));
}

void Inference::require_floating(size_t index) const {
  if (has(index) && !is_floating(input(index).type)) require_type(index, ElementType::Float32);
}

void Inference::require_integer(size_t index) const {
  if (has(index) && !is_integer(input(index).type)) require_type(index, ElementType::Int64);
}

void Inference::require_same_type(size_t first, size_t last) const {
  for (size_t i = first; i <= last && i < input_count(); ++i) require_type(i, input(first).type);
}

void Inference::require_rank(size_t index, size_t least, size_t most) const {
  if (!has(index) || (input(index).rank() >= least && input(index).rank() <= most)) return;
  const bool few = input(index).rank() < least;
  fail(ErrorCode::InvalidArgument, "input '{}' must have {}{} dimensions, got the shape {}",
       input_name(index),
       least == most ? ""
       : few         ? "at least "
                     : "at most ",
       few ? least : most, to_string(input(index).shape));
}

void Inference::require_shape(size_t index, const Dims& shape) {
  if (!has(index) || input(index).shape == shape) return;
  require_rank(index, shape.size(), shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    require_equal(input(index).shape[i], shape[i],
                  fmt::format("dimension {} of input '{}'", i, input_name(index)));
  }
}

void Inference::require_broadcasts_to(size_t index, const Dims& shape) {
  if (!has(index)) return;
  require_rank(index, 0, shape.size());
  const Dims& own = input(index).shape;
  for (size_t i = 0; i < own.size(); ++i) {
    require(Relation::EqualOrOne, own[i], shape[shape.size() - own.size() + i],
            fmt::format("dimension {} of input '{}'", i, input_name(index)));
  }
}

void Inference::require(Relation relation, const Dim& actual, const Dim& bound,
                        std::string_view subject) {
  if (actual == bound || (relation == Relation::EqualOrOne && actual == 1) ||
      (relation == Relation::AtMost && min(actual, bound) == actual)) {
    return;
  }
  Constraint constraint{relation, actual, bound, std::string(subject)};
  if (actual.constant() && bound.constant()) constraint.check({});
  constraints.push_back(std::move(constraint));
}

void Inference::require_equal(const Dim& actual, const Dim& expected, std::string_view subject) {
  require(Relation::Equal, actual, expected, subject);
}

void Inference::require_at_most(const Dim& actual, const Dim& bound, std::string_view subject) {
  require(Relation::AtMost, actual, bound, subject);
}

Dims Inference::broadcast(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Dims result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& size = result[a.size() - b.size() + i];
    if (size == b[i] || b[i] == 1) continue;
    const std::string subject =
        fmt::format("to broadcast {} with {}, a size", to_string(a), to_string(b));
    const Dim both = tercel::broadcast(size, b[i]);
    require(Relation::EqualOrOne, size, both, subject);
    require(Relation::EqualOrOne, b[i], both, subject);
    size = both;
  }
  return result;
}

Dim Inference::unknown() {
  if (graph_ == nullptr) fail(ErrorCode::Internal, "a size is unknown though the inputs are known");
  data_dependent = true;
  return graph_->late_symbol();
}

void Inference::output(ElementType type, Dims shape, std::optional<Dims> contents) {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a tensor may have {} dimensions, not {}", kMaxRank, shape.size());
  }
  if (const auto sizes = constants_of(shape)) element_count(*sizes);
  if (graph_ != nullptr) {
    for (Dim& dim : shape) dim = graph_->abbreviated(dim);
  }
  // Contents may be negative, which a symbol may not, so complex ones are forgotten instead.
  const auto complex = [](const Dim& dim) { return dim.complexity() > 48; };
  if (contents && (contents->size() > kMaxContents || is_floating(type) ||
                   std::ranges::any_of(*contents, complex))) {
    contents.reset();
  }
  outputs.push_back({.type = type, .shape = std::move(shape), .contents = std::move(contents)});
}

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorCode::InvalidArgument, "axis {} is out of range for {} dimensions", axis, rank);
  }
  return axis < 0 ? axis + count : axis;
}

}  // namespace tercel
