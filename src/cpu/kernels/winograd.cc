#include "cpu/kernels/winograd.h"

#include <algorithm>
#include <array>

#include "base/memory.h"
#include "base/shape.h"
#include "base/thread_pool.h"

namespace tercel::cpu {
namespace {

constexpr size_t kChunkFilters = 64;
// A band's factors and products fit in the smallest L2, unless that leaves too few tiles to pay
// for streaming the filters past them.
constexpr size_t kBandBytes = size_t{256} << 10;
constexpr size_t kLeastBandTiles = 24;

}  // namespace

struct Winograd::Plan {
  Plan(const Winograd& owner, const Images& images, size_t threads)
      : tile(owner.transform_->tile),
        down(divide_up(images.out_height, tile)),
        across(divide_up(images.out_width, tile)),
        factor_stride(round_up(owner.channels_, 16) +
                      (round_up(owner.channels_, 16) % 256 == 0 ? 16 : 0)),
        product_stride(round_up(std::min(owner.filters_, owner.chunk_filters_), 16)),
        split({images.count * down * across, owner.matrices_[0].format().tile_rows,
               std::max(kLeastBandTiles,
                        kBandBytes /
                            (owner.positions_ * (factor_stride + product_stride) * sizeof(float)))},
              {owner.filters_, owner.chunk_filters_, owner.chunk_filters_},
              images.count * down * across * owner.positions_ * owner.channels_ * owner.filters_,
              threads),
        factor_floats(spread_stride(split.band_rows() * factor_stride)),
        product_floats(spread_stride(split.band_rows() * product_stride)),
        seat_bytes(owner.positions_ * (factor_floats + product_floats) * sizeof(float) +
                   RowBand::scratch_bytes(owner.matrices_[0], split.band_rows())) {}

  struct Corner {
    size_t image;
    size_t y;
    size_t x;
  };
  Corner corner_of(size_t index) const {
    return {index / across / down, index / across % down * tile, index % across * tile};
  }

  size_t tile;
  size_t down;
  size_t across;
  // From one tile to the next.
  size_t factor_stride;
  size_t product_stride;
  BandSplit split;
  // From one position to the next.
  size_t factor_floats;
  size_t product_floats;
  size_t seat_bytes;
};

Winograd::Winograd(const ProductFormat& format, const WinogradTransform& transform, size_t channels,
                   size_t filters)
    : transform_(&transform),
      channels_(channels),
      filters_(filters),
      positions_((transform.tile + 2) * (transform.tile + 2)),
      chunk_filters_(round_up(kChunkFilters, format.tile_columns)),
      zeros_(channels) {
  for (size_t first = 0; first < filters; first += chunk_filters_) {
    matrices_.insert(matrices_.end(), positions_,
                     PackedColumns(format, channels, std::min(chunk_filters_, filters - first)));
  }
}

size_t Winograd::bytes() const {
  size_t total = 0;
  for (const PackedColumns& matrix : matrices_) total += matrix.bytes();
  return total;
}

// A factor is a weighted sum of a filter's nine taps. So a panel of filters, packed with its taps
// along the depth, turns into a panel of each position's matrix by `sum_taps` alone.
void Winograd::pack(const ConvolutionKernels& kernels, ReadFilters read, std::byte* memory,
                    size_t threads) {
  const ProductFormat& format = matrices_[0].format();
  const size_t side = transform_->tile + 2;
  const size_t width = format.tile_columns;
  std::vector<float> weights;
  for (size_t position = 0; position < positions_; ++position) {
    for (size_t tap = 0; tap < 9; ++tap) {
      const double* matrix = transform_->filter_matrix;
      weights.insert(weights.end(), width,
                     static_cast<float>(matrix[position / side * 3 + tap / 3] *
                                        matrix[position % side * 3 + tap % 3]));
    }
  }
  for (PackedColumns& matrix : matrices_) {
    matrix.place(memory);
    memory += matrix.bytes();
  }

  parallel_for(threads, matrices_.size() / positions_, [&](size_t chunk, size_t) {
    const PackedColumns* matrices = &matrices_[chunk * positions_];
    std::vector<float> filters(width * channels_ * 9);
    const auto taps = allocate_zeroed((1 + 9 * format.block_depth) * width * sizeof(float));
    for (size_t panel = 0; panel < matrices->panels(); ++panel) {
      read(chunk * chunk_filters_ + panel * width, matrices->columns_of(panel), filters.data());
      for (size_t block = 0; block < matrices->blocks(); ++block) {
        const size_t depth = matrices->depth_of(block);
        format.pack_columns({&filters[block * format.block_depth * 9], 1, channels_ * 9}, depth * 9,
                            matrices->columns_of(panel), taps.get());
        for (size_t position = 0; position < positions_; ++position) {
          std::array<Tap, 9> used;
          Tap* end = used.data();
          for (size_t tap = 0; tap < 9; ++tap) {
            const float* weight = &weights[(position * 9 + tap) * width];
            if (*weight != 0)
              *end++ = {reinterpret_cast<float*>(taps.get()) + (1 + tap) * width, weight};
          }
          kernels.sum_taps(
              {{used.data(), end},
               depth,
               width,
               9 * width,
               width,
               reinterpret_cast<float*>(matrices[position].block(panel, block)) + width});
        }
      }
    }
  });
}

size_t Winograd::scratch_bytes(const Images& images, size_t threads) const {
  const Plan plan(*this, images, threads);
  return plan.split.threads() * plan.seat_bytes;
}

void Winograd::run(const Images& images, const float* input, const ProductOutput& output,
                   size_t threads, std::byte* scratch) const {
  const Plan plan(*this, images, threads);
  const size_t side = plan.tile + 2;
  plan.split.run([&](size_t seat, BandSplit::Range tiles, bool is_new, BandSplit::Range filters) {
    auto* factors = reinterpret_cast<float*>(scratch + seat * plan.seat_bytes);
    float* products = factors + positions_ * plan.factor_floats;
    auto* band_scratch = reinterpret_cast<std::byte*>(products + positions_ * plan.product_floats);

    for (size_t i = 0; is_new && i < tiles.count; ++i) {
      const auto [image, top, left] = plan.corner_of(tiles.first + i);
      std::array<const float*, 36> pixels;
      for (size_t row = 0; row < side; ++row) {
        for (size_t column = 0; column < side; ++column) {
          // A position in the padding before wraps around to a large number.
          const size_t y = top + row - images.top;
          const size_t x = left + column - images.left;
          pixels[row * side + column] =
              y < images.height && x < images.width
                  ? input + ((image * images.height + y) * images.width + x) * channels_
                  : zeros_.data();
        }
      }
      transform_->input(pixels.data(), channels_, factors + i * plan.factor_stride,
                        plan.factor_floats);
    }

    const PackedColumns* matrices = &matrices_[filters.first / chunk_filters_ * positions_];
    for (size_t p = 0; p < positions_; ++p) {
      RowBand(matrices[p], factors + p * plan.factor_floats, plan.factor_stride, tiles.count,
              band_scratch)
          .multiply({products + p * plan.product_floats, plan.product_stride});
    }

    for (size_t i = 0; i < tiles.count; ++i) {
      const auto [image, y, x] = plan.corner_of(tiles.first + i);
      const ProductOutput place =
          output.from((image * images.out_height + y) * images.out_width + x, filters.first);
      transform_->output(
          products + i * plan.product_stride, plan.product_floats, filters.count,
          std::min(plan.tile, images.out_height - y), std::min(plan.tile, images.out_width - x),
          images.out_width * output.stride, output.stride, place.data, place.epilogue);
    }
  });
}

}  // namespace tercel::cpu
