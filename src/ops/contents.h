// Helpers for the shape rules that work out the symbolic contents of small integer tensors.
#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "ir/inference.h"

namespace tercel::ops {

/// `shape` as numbers, if a tensor of that shape is small enough to have contents.
std::optional<Integers> small_shape(const Dims& shape);

/// The results of `compute` as elements of `type`: a constant wraps around, and a symbolic size is
/// taken to fit in 32 bits. Nothing if it throws, as Dims do on overflow and on division by zero.
std::optional<Dims> computed_contents(ElementType type, FunctionRef<Dims()> compute);

/// The contents of an output whose elements are `function` of the broadcast inputs' elements.
std::optional<Dims> map_contents(const Inference& node, ElementType type, const Dims& shape,
                                 FunctionRef<Dim(const Dims&)> function);

Dims pick(const Dims& contents, std::span<const int64_t> offsets);

/// 1 where the relation holds, and 0 elsewhere.
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
/// `a` where `condition` is 1, and `b` where it is 0.
Dim select(const Dim& condition, const Dim& a, const Dim& b);

}  // namespace tercel::ops
