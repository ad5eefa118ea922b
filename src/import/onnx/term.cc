#include "import/onnx/term.h"

#include <algorithm>
#include <numeric>

#include "ops/family.h"

namespace tercel::onnx {

Term Term::iota(Builder& builder, const Dims& shape) {
  return {builder, builder.add("Iota", {}, {{"shape", shape}})};
}

Dims Term::dims(size_t first, size_t last) const {
  last = std::min(last, rank());
  return {shape().begin() + std::min(first, last), shape().begin() + last};
}

Term Term::with_rank(size_t least, size_t most) const {
  if (rank() >= least && rank() <= most) return *this;
  fail(ErrorCode::InvalidArgument, "'{}' must have {}{} dimensions, got the shape {}", value_->name,
       least == most    ? ""
       : rank() < least ? "at least "
                        : "at most ",
       rank() < least ? least : most, to_string(shape()));
}

Term Term::requiring(const Dim& actual, const Dim& expected, std::string subject) const {
  if (actual == expected) return *this;
  Constraint constraint{Constraint::Relation::Equal, actual, expected, std::move(subject)};
  if (actual.constant() && expected.constant()) constraint.check({});
  Graph& graph = builder_->graph();
  if (!graph.is_late(actual - expected)) {
    graph.add_constraint(std::move(constraint));
    return *this;
  }
  Node& view = builder_->add_node("Reshape", {value_}, {{"shape", shape()}});
  view.constraints.push_back(std::move(constraint));
  return {*builder_, view.outputs[0]};
}

Term Term::like(const Other& other) const {
  if (const auto* value = std::get_if<Value*>(&other.held)) return {*builder_, *value};
  if (const auto* size = std::get_if<Dim>(&other.held))
    return Term(*builder_, builder_->integer(*size)).cast(type());
  return {*builder_, builder_->scalar(std::get<double>(other.held), type())};
}

Term Term::apply(std::string_view op, const Attributes& attributes) const {
  return {*builder_, builder_->add(op, {value_}, attributes)};
}

Term Term::combine(std::string_view op, const Other& other) const {
  return {*builder_, builder_->add(op, {value_, like(other).value_})};
}

Term Term::where(const Term& condition, const Other& other) const {
  return {*builder_, builder_->add("Where", {condition.value_, value_, like(other).value_})};
}

Term Term::plus(Value* addend) const { return addend ? *this + Term(*builder_, addend) : *this; }

Term Term::scaled(double factor) const {
  if (factor == 1) return *this;
  return is_floating(type()) ? *this * factor : (cast(ElementType::Float64) * factor).cast(type());
}

Term Term::magnitude() const {
  return is_floating(type()) ? apply("Abs") : (like(0) - *this).where(*this < 0, *this);
}

Term Term::wide() const {
  return is_floating(type()) && size_of(type()) == 2 ? cast(ElementType::Float32) : *this;
}

Term Term::unsqueeze(size_t axis) const {
  return reshape(joined(joined(dims(0, axis), {1}), dims(axis)));
}

Term Term::squeeze(const Integers& axes) const {
  Dims kept;
  Term checked = *this;
  for (size_t i = 0; i < rank(); ++i) {
    if (std::ranges::count(axes, i) == 0) {
      kept.push_back(shape()[i]);
    } else if (shape()[i] != 1) {
      checked = checked.requiring(shape()[i], 1,
                                  fmt::format("to squeeze {}, axis {}", to_string(shape()), i));
    }
  }
  return checked.reshape(kept);
}

Term Term::leading(size_t to) const {
  Dims longer = shape();
  longer.resize(std::max(to, rank()), 1);
  return reshape(longer);
}

Term Term::expand(const Dims& to) const {
  return shape() == to ? *this : apply("Expand", {{"shape", to}});
}

Term Term::transpose(const Integers& order) const {
  return order == axes_between(0, rank()) ? *this : apply("Transpose", {{"order", order}});
}

Term Term::move_axis(int64_t from, int64_t to) const {
  Integers order = axes_between(0, rank());
  const size_t axis = resolve_axis(from, rank());
  order.erase(order.begin() + axis);
  order.insert(order.begin() + resolve_axis(to, rank()), axis);
  return transpose(order);
}

Term Term::slice(int64_t axis, const Dim& start, const Dim& size, int64_t step) const {
  const size_t index = resolve_axis(axis, rank());
  if (start == 0 && step == 1 && size == shape()[index]) return *this;
  Dims starts(rank());
  Dims sizes = shape();
  Integers steps(rank(), 1);
  starts[index] = start;
  sizes[index] = size;
  steps[index] = step;
  return apply("Slice", {{"starts", starts}, {"sizes", sizes}, {"steps", steps}});
}

Term Term::pad(int64_t axis, const Dim& before, const Dim& after) const {
  const Term cut = slice(axis, max(0 - before, 0), dim(axis) + min(before, 0) + min(after, 0));
  Dims befores(rank());
  Dims afters(rank());
  befores[resolve_axis(axis, rank())] = max(before, 0);
  afters[resolve_axis(axis, rank())] = max(after, 0);
  if (max(before, 0) + max(after, 0) == 0) return cut;
  // The reshape spells the size as the plain sum that it is.
  Dims padded = shape();
  padded[resolve_axis(axis, rank())] = dim(axis) + before + after;
  return cut.apply("Pad", {{"before", befores}, {"after", afters}}).reshape(padded);
}

Term Term::concat(const Term& other, int64_t axis) const {
  const int64_t index = resolve_axis(axis, rank());
  return {*builder_, builder_->add("Concat", {value_, other.value_}, {{"axis", index}})};
}

Term Term::gather(const Term& indices, int64_t axis) const {
  const int64_t index = resolve_axis(axis, rank());
  return {*builder_, builder_->add("Gather", {value_, indices.value_}, {{"axis", index}})};
}

Term Term::reduce(std::string_view function, const Integers& axes) const {
  if (axes.empty()) return *this;
  Integers sorted = resolve_axes(axes, rank());
  std::ranges::sort(sorted);
  return apply("Reduce", {{"function", std::string(function)}, {"axes", sorted}});
}

Integers axes_between(size_t first, size_t last) {
  Integers axes(std::max(first, last) - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Integers resolve_axes(Integers axes, size_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  ops::require_distinct_axes(axes, rank);
  return axes;
}

Integers axes_or_all(Integers axes, size_t rank) {
  return axes.empty() ? axes_between(0, rank) : resolve_axes(std::move(axes), rank);
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Integers moved_axes(OnnxNode& node, size_t index, int64_t since) {
  return node.opset() < since ? node.integers("axes") : node.axes_of(index);
}

Dims moved_dims(OnnxNode& node, std::string_view name, size_t index, int64_t since) {
  if (node.opset() >= since) return node.dims_of(index);
  const Integers list = node.integers(name);
  return {list.begin(), list.end()};
}

size_t choice(OnnxNode& node, std::string_view name,
              std::initializer_list<std::string_view> choices) {
  return ops::choice({{std::string(name), node.text(name, *choices.begin())}}, name, choices);
}

int64_t positive(OnnxNode& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = node.integer(name, fallback);
  if (value < 1)
    fail(ErrorCode::InvalidFile, "the attribute '{}' must be positive, got {}", name, value);
  return value;
}

void require_length(std::string_view name, size_t length, size_t expected) {
  if (length == expected) return;
  fail(ErrorCode::InvalidArgument, "'{}' must have {} elements, got {}", name, expected, length);
}

}  // namespace tercel::onnx
