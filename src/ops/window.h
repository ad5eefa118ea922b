// The geometry that convolution and pooling share: a window that slides over the spatial axes of a
// channels-last tensor, [batch, spatial..., channels].
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/attributes.h"

namespace tercel {
class Inference;
struct Call;
}  // namespace tercel

namespace tercel::ops {

/// One spatial axis in a run. Tap `k` of output `o` reads the input at `position(o, k)`.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t position(int64_t o, int64_t k) const { return o * stride + k * dilation - before; }
  bool is_inside(int64_t position) const { return position >= 0 && position < input; }
};

/// The attributes `strides`, `dilations` and `pads` (all befores, then all afters), where an empty
/// list stands for ones, or for no padding.
class Window {
 public:
  /// Throws unless each list fits the kernel, and the sizes are positive and below 2^20.
  Window(const Attributes& attributes, std::span<const int64_t> kernel);

  /// The spatial sizes of the result of sliding over the first input. With `ceil`, a last window
  /// may overhang the padding, unless it would start in it.
  Dims slide(Inference& node, bool ceil = false) const;
  /// The same for a transposed convolution.
  Dims spread(Inference& node) const;
  /// One axis of a call's first input and first output.
  WindowAxis axis(const Call& call, size_t index) const;
  std::vector<WindowAxis> axes(const Call& call) const;

  Integers kernel;
  Integers strides;
  Integers dilations;
  Dims pads;
};

}  // namespace tercel::ops
