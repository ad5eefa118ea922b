// What the passes ask about a value, and the small things that they build from one.
#pragma once

#include <optional>
#include <string_view>

#include "ir/builder.h"

namespace tercel::passes {

/// The node that makes `value`, if it is of that operator.
Node* made_by(const Value* value, std::string_view op);
/// `value`, or the first value behind it that no Reshape makes.
Value* before_reshapes(Value* value);

/// The element of a constant whose elements are all the same.
std::optional<double> uniform_of(const Value* value);
/// The element of a constant that has only one.
std::optional<double> scalar_of(const Value* value);

/// A value times a number, or divided by one.
struct Scaled {
  Value* value;
  double factor;
};
std::optional<Scaled> as_scaled(const Node& node);

/// Whether `constant` holds one element for each index of the last axis of `x`, and adds no axis.
bool is_per_column(const Value& constant, const Value& x);
/// The elements of a constant as a new constant of one axis.
Value* as_vector(Builder& builder, Value* constant);

/// The shape of `value` with axes of size 1 in front, as it broadcasts to `rank` axes.
Dims padded_shape(const Value& value, size_t rank);
/// Each adds no node if the shape is already right, and `reshaped` never stacks two Reshapes.
Value* reshaped(Builder& builder, Value* value, const Dims& shape);
Value* expanded(Builder& builder, Value* value, const Dims& shape);

}  // namespace tercel::passes
