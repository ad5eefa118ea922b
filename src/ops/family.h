// What the file of an operator family needs. Each family lists its operators at its end, in a
// function that operators.cc names.
#pragma once

#include <vector>

#include "base/error.h"
#include "base/shape.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ir/inference.h"
#include "ir/operator.h"
#include "ops/reference.h"

namespace tercel::ops {

/// The place in `choices` of the text attribute `name`. Throws if it is none of them.
size_t choice(const Attributes& attributes, std::string_view name,
              std::initializer_list<std::string_view> choices);

/// Throws unless `length`, that of a list attribute, is the rank of the first input.
void require_one_per_axis(const Inference& node, std::string_view attribute, size_t length);

/// Throws unless the axes are distinct, not negative, and below `rank`.
void require_distinct_axes(std::span<const int64_t> axes, size_t rank);

}  // namespace tercel::ops
