// The part of non-maximum suppression that its reference and its kernels share.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "ir/attributes.h"
#include "ir/call.h"

namespace tercel::ops {

/// The two lower coordinates and then the two upper ones. They are float32, so that an overlap at
/// the threshold falls on the side that it does elsewhere.
using Box = std::array<float, 4>;

/// The places of the first `limit` boxes whose intersection over union with each earlier one of
/// those is at most `most_overlap`.
using BoxFilter =
    FunctionRef<std::vector<size_t>(std::span<const Box> boxes, float most_overlap, size_t limit)>;

/// The batch, class and number of each box that a NonMaxSuppression keeps, one after another.
Integers surviving_boxes(std::span<const Operand> inputs, bool centres, size_t threads,
                         BoxFilter filter);

}  // namespace tercel::ops
