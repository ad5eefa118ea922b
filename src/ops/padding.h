#pragma once

#include <cstdint>

#include "ir/attributes.h"

namespace tercel::ops {

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

/// The attribute `mode` of a Pad.
PadMode pad_mode(const Attributes& attributes);

/// The index that `position`, which may lie on either side of an axis of `length`, is copied from;
/// or -1 for the constant.
int64_t pad_source(int64_t position, int64_t length, PadMode mode);

}  // namespace tercel::ops
