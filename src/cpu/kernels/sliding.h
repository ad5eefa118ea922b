// Walks a window of up to three spatial axes over channels-last images.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/kernels/convolution.h"
#include "cpu/kernels/product.h"

namespace tercel::cpu {

struct Sliding {
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 0;
  };

  size_t images = 0;
  /// Depth, height and width. Those that an image lacks come first, with the size 1.
  std::array<Axis, 3> axes;

  size_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  size_t input_pixels() const { return images * axes[0].input * axes[1].input * axes[2].input; }
  size_t output_pixels() const { return images * axes[0].output * axes[1].output * axes[2].output; }
};

/// Writes the patches of `count` output pixels as rows of [taps, channels], with zeros for the
/// padding. The input's pixels are `pixel_stride` apart.
void gather_patches(const Sliding& sliding, const float* input, size_t channels,
                    size_t pixel_stride, size_t first, size_t count, float* rows,
                    size_t row_stride);

/// For each output pixel and channel, the sum over the window of input times weight.
struct ChannelSums {
  /// Whether each input pixel is spread over the window in the output instead.
  bool transposed;
  size_t channels;
  /// Tap t of input pixel p is at `input + p * pixel_stride + t * tap_stride`.
  const float* input;
  size_t pixel_stride;
  size_t tap_stride;
  /// [taps, channels].
  const float* weights;

  static size_t scratch_bytes(const Sliding& sliding, size_t threads);
  void run(const ConvolutionKernels& kernels, const Sliding& sliding, const ProductOutput& output,
           size_t threads, std::byte* scratch) const;
};

}  // namespace tercel::cpu
