// Lets a row write a decomposition as its formula:
//
//     const Term x(node, 0);
//     return x / (x.apply("Abs") + 1);
#pragma once

#include <variant>

#include "import/onnx/node.h"

namespace tercel::onnx {

/// A value, with the builder that adds the nodes which read it. A method that would change nothing
/// adds no node.
class Term {
 public:
  /// A term, or a number or a size that takes the element type of the term it meets.
  struct Other {
    Other(const Term& term) : held(term.value()) {}
    Other(double number) : held(number) {}
    Other(const Dim& size) : held(size) {}

    std::variant<Value*, double, Dim> held;
  };

  Term(Builder& builder, Value* value) : builder_(&builder), value_(value) {}
  /// An input of the node.
  Term(OnnxNode& node, int index) : Term(node, node.input(index)) {}
  /// 0, 1, 2 and so on as int64, in row-major order.
  static Term iota(Builder& builder, const Dims& shape);

  Value* value() const { return value_; }
  operator Outputs() const { return value_; }
  ElementType type() const { return value_->type; }
  const Dims& shape() const { return value_->shape; }
  size_t rank() const { return value_->rank(); }
  /// A negative axis counts from the end. Throws if there is no such axis.
  const Dim& dim(int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }
  /// The sizes from `first` up to `last`, as far as there are any.
  Dims dims(size_t first, size_t last = SIZE_MAX) const;
  /// Throws unless the rank is from `least` to `most`.
  Term with_rank(size_t least, size_t most = kMaxRank) const;
  /// The same elements, given on the condition. It is checked now if it can be, or else in each
  /// run.
  Term requiring(const Dim& actual, const Dim& expected, std::string subject) const;

  Term like(const Other& other) const;
  Term apply(std::string_view op, const Attributes& attributes = {}) const;
  Term combine(std::string_view op, const Other& other) const;
  /// This where `condition` holds, and `other` elsewhere.
  Term where(const Term& condition, const Other& other) const;
  /// This itself if `addend` is null.
  Term plus(Value* addend) const;
  Term scaled(double factor) const;
  Term magnitude() const;
  Term cast(ElementType to) const { return {*builder_, builder_->cast(value_, to)}; }
  /// As float32 if it has a 16-bit floating-point type, in which a formula would lose too much.
  Term wide() const;

  Term reshape(const Dims& to) const { return {*builder_, builder_->reshape(value_, to)}; }
  Term flat() const { return reshape({product(shape())}); }
  /// With a new axis of size 1.
  Term unsqueeze(size_t axis) const;
  /// Without these axes, which must be of size 1.
  Term squeeze(const Integers& axes) const;
  /// With axes of size 1 appended, up to `to` dimensions.
  Term leading(size_t to) const;
  Term expand(const Dims& to) const;
  Term transpose(const Integers& order) const;
  Term move_axis(int64_t from, int64_t to) const;
  Term slice(int64_t axis, const Dim& start, const Dim& size, int64_t step = 1) const;
  /// Cut or filled up with zeros at both ends of an axis: a negative pad cuts.
  Term pad(int64_t axis, const Dim& before, const Dim& after) const;
  Term concat(const Term& other, int64_t axis) const;
  Term gather(const Term& indices, int64_t axis = 0) const;
  /// Keeps the axes, as size 1.
  Term reduce(std::string_view function, const Integers& axes) const;

 private:
  Builder* builder_;
  Value* value_;
};

inline Term operator+(const Term& a, const Term::Other& b) { return a.combine("Add", b); }
inline Term operator-(const Term& a, const Term::Other& b) { return a.combine("Sub", b); }
inline Term operator*(const Term& a, const Term::Other& b) { return a.combine("Mul", b); }
inline Term operator/(const Term& a, const Term::Other& b) { return a.combine("Div", b); }
inline Term operator<(const Term& a, const Term::Other& b) { return a.combine("Less", b); }
inline Term operator>(const Term& a, const Term::Other& b) { return a.like(b) < a; }

/// The axes from `first` up to `last`.
Integers axes_between(size_t first, size_t last);
/// `axes` as indices below `rank`. Throws if one is out of range or comes twice.
Integers resolve_axes(Integers axes, size_t rank);
/// The same, but every axis if the list is empty.
Integers axes_or_all(Integers axes, size_t rank);
Dims joined(Dims first, const Dims& second);

/// A list that was an attribute before the opset `since`, and is an input from then on.
Integers moved_axes(OnnxNode& node, size_t index, int64_t since);
Dims moved_dims(OnnxNode& node, std::string_view name, size_t index, int64_t since);

/// The place in `choices` of a text attribute, whose default is the first of them.
size_t choice(OnnxNode& node, std::string_view name,
              std::initializer_list<std::string_view> choices);
/// An integer attribute that must be above zero.
int64_t positive(OnnxNode& node, std::string_view name, std::optional<int64_t> fallback = {});
/// Throws unless the list called `name` has the expected length.
void require_length(std::string_view name, size_t length, size_t expected);

}  // namespace tercel::onnx
