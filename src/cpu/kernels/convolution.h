// The SIMD loops of convolutions that are no matrix product. Channels are the vectors' lanes.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/kernels/product_format.h"

namespace tercel::cpu {

/// One position of a window: its first pixel's channels, and a weight for each channel.
struct Tap {
  const float* input;
  const float* weights;
};

/// A run of output pixels that all have the same taps.
struct TapRun {
  std::span<const Tap> taps;
  size_t pixels;
  size_t channels;
  /// From one pixel to the next, in the input and in the output.
  size_t input_step;
  size_t out_step;
  float* out;
  Epilogue epilogue;
};

/// Winograd's F(m x m, 3 x 3), which makes a tile of m by m outputs from (m + 2)^2 products.
struct WinogradTransform {
  size_t tile;
  /// [tile + 2][3]: what turns a line of a filter into its factors.
  const double* filter_matrix;
  /// Transforms the (tile + 2)^2 pixels of a patch. Factor p goes to `factors + p * stride`.
  void (*input)(const float* const* pixels, size_t channels, float* factors, size_t stride);
  /// Turns a tile's products into its first `rows` by `columns` output pixels.
  void (*output)(const float* products, size_t stride, size_t channels, size_t rows, size_t columns,
                 size_t row_step, size_t column_step, float* out, const Epilogue& epilogue);
};

struct ConvolutionKernels {
  /// out = epilogue(the sum over the taps of input * weight), channel by channel.
  void (*sum_taps)(const TapRun& run);
  WinogradTransform winograd2;
  WinogradTransform winograd4;
};

const ConvolutionKernels& convolution_kernels(Target target);

}  // namespace tercel::cpu
