// The geometry of Resize, which works on one axis after another.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/attributes.h"

namespace tercel::ops {

/// The weight of a pixel at `distance` in Keys' cubic interpolation with the coefficient `a`.
double cubic_weight(double distance, double a);

/// Output `o` is the sum of `weights[i] * input[indices[i]]` for `i` from `o * taps` up to
/// `(o + 1) * taps`. Every index is inside the input.
struct ResizeAxis {
  /// One axis of a Resize node, whose sizes in this run are `input` and `output`, both positive.
  ResizeAxis(const Attributes& attributes, size_t axis, int64_t input, int64_t output);

  /// Whether the output is the input. There is then one tap.
  bool identity = false;
  /// In the mode "nearest" there is one, of weight 1.
  size_t taps = 1;
  Integers indices;
  Numbers weights;
};

}  // namespace tercel::ops
