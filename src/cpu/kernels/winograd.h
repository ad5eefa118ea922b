#pragma once

#include <cstddef>
#include <vector>

#include "cpu/kernels/convolution.h"
#include "cpu/kernels/product.h"

namespace tercel::cpu {

/// A 3 by 3 convolution with stride 1, by Winograd's minimal filtering. A band of tiles is
/// transformed, multiplied and transformed back while it stays in the cache.
class Winograd {
 public:
  /// Channels-last images. The output's size implies the padding after.
  struct Images {
    size_t count;
    size_t height;
    size_t width;
    size_t top;
    size_t left;
    size_t out_height;
    size_t out_width;
  };
  /// Writes the filters [first, first + count), as [count, channels, 3, 3].
  using ReadFilters = FunctionRef<void(size_t first, size_t count, float* filters)>;

  /// `format` is plain float32.
  Winograd(const ProductFormat& format, const WinogradTransform& transform, size_t channels,
           size_t filters);

  size_t bytes() const;
  /// Transforms and packs the filters into `bytes()` of aligned memory.
  void pack(const ConvolutionKernels& kernels, ReadFilters read, std::byte* memory, size_t threads);

  size_t scratch_bytes(const Images& images, size_t threads) const;
  void run(const Images& images, const float* input, const ProductOutput& output, size_t threads,
           std::byte* scratch) const;

 private:
  struct Plan;

  const WinogradTransform* transform_;
  size_t channels_;
  size_t filters_;
  size_t positions_;
  size_t chunk_filters_;
  /// [chunk of filters][position], in the order that a run reads them.
  std::vector<PackedColumns> matrices_;
  std::vector<float> zeros_;
};

}  // namespace tercel::cpu
