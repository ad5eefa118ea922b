// The inner loops of the product: one tile template, over the arithmetic of each format.
#include <bit>
#include <utility>

#include "base/shape.h"
#include "cpu/kernels/product_format.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/product_tiles.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// With 32 registers a tile is 6 rows by 4 vectors, and with 16 it is 6 by 2. That leaves room for
// one row of the panel and a broadcast element.
constexpr size_t kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4
                                : kLanes == 1                              ? 4
                                                                           : 2;
constexpr size_t kTileColumns = kTileVectors * kLanes;
// With AVX2 a block of a panel is 12 KB, and stays in L1 while the rows stream past it.
constexpr size_t kBlockDepth = HWY_TARGET == HWY_AVX3 ? 384 : 192;

// sum += a * b. Left to choose among the instruction's three forms, GCC moves the sums between
// registers and spills them, which costs a quarter of the rate.
HWY_INLINE void accumulate(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

template <size_t kRows, size_t kVectors>
struct Tile {
  Vector sums[kRows][kVectors];
  const float* rows[kRows];

  HWY_INLINE void multiply_add(size_t k, const float* panel) {
    Vector columns[kVectors];
    TERCEL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) columns[v] = load(panel + v * kLanes);
    TERCEL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const Vector element = splat(rows[r][k]);
      TERCEL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) accumulate(element, columns[v], sums[r][v]);
    }
  }
};

struct Float32 {
  static constexpr size_t kTileRows = kLanes == 1 ? 3 : 6;
  static constexpr bool kHasTerms = false;

  template <size_t kRows, size_t kVectors>
  static HWY_INLINE void four_steps(Tile<kRows, kVectors>& tile, size_t k, const float* panel) {
    TERCEL_UNROLL
    for (size_t i = 0; i < 4; ++i) tile.multiply_add(k + i, panel + i * kTileColumns);
  }
};

// The end of a tile whose columns do not fill its vectors.
HWY_NOINLINE void finish_ragged(const Strip& strip, size_t first_row, size_t rows) {
  const Epilogue& epilogue = strip.epilogue;
  for (size_t row = first_row; row < first_row + rows; ++row) {
    for_each_vector(strip.columns, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
      const size_t at = row * strip.out_stride + i;
      Vector sum = load(strip.sums + row * kTileColumns + i);
      if (epilogue.bias) sum = hn::Add(sum, load(epilogue.bias + i, lanes));
      if (epilogue.residual) sum = hn::Add(sum, load(epilogue.residual + at, lanes));
      store(at_most(at_least(sum, splat(epilogue.lower)), splat(epilogue.upper)), strip.out + at,
            lanes);
    });
  }
}

template <class Arithmetic, size_t kRows, size_t kVectors>
HWY_INLINE void multiply_tile(const Strip& strip, size_t first_row, const std::byte*& upcoming,
                              size_t prefetch_step) {
  Tile<kRows, kVectors> tile;
  const auto each = [&](const auto& action) TERCEL_LAMBDA {
    TERCEL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TERCEL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) action(tile.sums[r][v], r, v * kLanes);
    }
  };
  TERCEL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    tile.rows[r] = reinterpret_cast<const float*>(strip.rows + (first_row + r) * strip.row_bytes);
  }
  const auto* column_offsets = reinterpret_cast<const float*>(strip.block);
  each([&](Vector& sum, size_t r, size_t c) TERCEL_LAMBDA {
    sum = Arithmetic::kHasTerms
              ? hn::Sub(splat(-strip.terms[first_row + r].offset), load(column_offsets + c))
              : splat(0);
  });

  if (strip.last) {
    // The lines that the next tile writes, which lie too far apart for the hardware to foresee.
    const float* next = strip.out + (first_row + kRows) * strip.out_stride;
    each([&](Vector&, size_t r, size_t c) TERCEL_LAMBDA {
      if (c % 16 == 0 && first_row + 2 * kRows <= strip.row_count)
        prefetch_to_write(next + r * strip.out_stride + c);
    });
  }

  const float* panel = column_offsets + kTileColumns;
  const size_t depth = strip.depth;
  size_t k = 0;
  for (; k + 4 <= depth; k += 4, panel += 4 * kTileColumns, upcoming += prefetch_step) {
    __builtin_prefetch(upcoming, 0, 2);
    Arithmetic::four_steps(tile, k, panel);
  }
  if constexpr (Arithmetic::kHasTerms) {
    each([&](Vector& sum, size_t r, size_t)
             TERCEL_LAMBDA { sum = hn::Mul(sum, splat(strip.terms[first_row + r].scale)); });
  } else {
    for (; k < depth; ++k, panel += kTileColumns) tile.multiply_add(k, panel);
  }

  float* partial = strip.sums + first_row * kTileColumns;
  if (!strip.first) {
    each([&](Vector& sum, size_t r, size_t c)
             TERCEL_LAMBDA { sum = hn::Add(sum, load(partial + r * kTileColumns + c)); });
  }
  const Epilogue& epilogue = strip.epilogue;
  const size_t stride = strip.out_stride;
  if (!strip.last || strip.columns != kVectors * kLanes) {
    each([&](Vector& sum, size_t r, size_t c)
             TERCEL_LAMBDA { store(sum, partial + r * kTileColumns + c); });
    if (strip.last) finish_ragged(strip, first_row, kRows);
  } else {
    if (const float* bias = epilogue.bias) {
      each([&](Vector& sum, size_t, size_t c)
               TERCEL_LAMBDA { sum = hn::Add(sum, load(bias + c)); });
    }
    if (epilogue.residual) {
      const float* residual = epilogue.residual + first_row * stride;
      each([&](Vector& sum, size_t r, size_t c)
               TERCEL_LAMBDA { sum = hn::Add(sum, load(residual + r * stride + c)); });
    }
    if (epilogue.lower > -INFINITY) {
      each([&](Vector& sum, size_t, size_t)
               TERCEL_LAMBDA { sum = at_least(sum, splat(epilogue.lower)); });
    }
    if (epilogue.upper < INFINITY) {
      each([&](Vector& sum, size_t, size_t)
               TERCEL_LAMBDA { sum = at_most(sum, splat(epilogue.upper)); });
    }
    float* out = strip.out + first_row * stride;
    each([&](Vector& sum, size_t r, size_t c) TERCEL_LAMBDA { store(sum, out + r * stride + c); });
  }
}

// Whole tiles of kRows from `row` on, then the rest as one lower tile.
template <class Arithmetic, size_t kRows, size_t kVectors>
HWY_NOINLINE void multiply_rows(const Strip& strip, size_t row, const std::byte* upcoming,
                                size_t prefetch_step) {
  for (; row + kRows <= strip.row_count; row += kRows) {
    multiply_tile<Arithmetic, kRows, kVectors>(strip, row, upcoming, prefetch_step);
  }
  if constexpr (kRows > 1) {
    if (row < strip.row_count)
      multiply_rows<Arithmetic, kRows - 1, kVectors>(strip, row, upcoming, prefetch_step);
  }
}

template <class Arithmetic, size_t kVectors = kTileVectors>
void multiply(const Strip& strip) {
  if constexpr (kVectors > 1) {
    if (strip.columns <= (kVectors - 1) * kLanes) return multiply<Arithmetic, kVectors - 1>(strip);
  }
  // The prefetches are spread evenly over the strip, and never skip a cache line.
  const size_t turns = divide_up(strip.row_count, Arithmetic::kTileRows) * (strip.depth / 4);
  const size_t step = strip.upcoming_bytes == 0 || turns == 0
                          ? 0
                          : std::min<size_t>(64, divide_up(strip.upcoming_bytes, turns));
  multiply_rows<Arithmetic, Arithmetic::kTileRows, kVectors>(strip, 0, strip.upcoming, step);
}

// Four columns, each contiguous in the source, to their places in a panel.
HWY_INLINE void transpose_four(const float* source, size_t stride, size_t depth, float* panel) {
  size_t k = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> four;
  for (; k + 4 <= depth; k += 4) {
    const auto column = [&](size_t c)
                            TERCEL_LAMBDA { return hn::LoadU(four, source + c * stride + k); };
    // The next panel's columns: the hardware does not follow so many short runs.
    __builtin_prefetch(source + (kTileColumns + k / 4 % 4) * stride + k, 0, 2);
    const auto low02 = hn::InterleaveLower(four, column(0), column(2));
    const auto low13 = hn::InterleaveLower(four, column(1), column(3));
    const auto high02 = hn::InterleaveUpper(four, column(0), column(2));
    const auto high13 = hn::InterleaveUpper(four, column(1), column(3));
    hn::StoreU(hn::InterleaveLower(four, low02, low13), four, panel + k * kTileColumns);
    hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, panel + (k + 1) * kTileColumns);
    hn::StoreU(hn::InterleaveLower(four, high02, high13), four, panel + (k + 2) * kTileColumns);
    hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, panel + (k + 3) * kTileColumns);
  }
#endif
  for (; k < depth; ++k) {
    for (size_t c = 0; c < 4; ++c)
      std::memcpy(panel + k * kTileColumns + c, source + c * stride + k, sizeof(float));
  }
}

void pack_columns(MatrixView source, size_t depth, size_t columns, std::byte* block) {
  float* panel = reinterpret_cast<float*>(block) + kTileColumns;
  if (columns < kTileColumns) std::fill_n(panel, depth * kTileColumns, 0.0F);
  if (source.column_stride == 1) {
    for (size_t k = 0; k < depth; ++k) {
      for_each_vector(columns, [&](size_t c, size_t lanes) TERCEL_LAMBDA {
        store(load(source.from(k, c).data, lanes), panel + k * kTileColumns + c);
      });
    }
    return;
  }
  size_t c = 0;
  for (; c + 4 <= columns; c += 4)
    transpose_four(source.from(0, c).data, source.column_stride, depth, panel + c);
  for (; c < columns; ++c) {
    for (size_t k = 0; k < depth; ++k)
      std::memcpy(panel + k * kTileColumns + c, source.from(k, c).data, sizeof(float));
  }
}

}  // namespace

constexpr ProductFormat kFloat32{.name = "float32",
                                 .tile_rows = Float32::kTileRows,
                                 .tile_columns = kTileColumns,
                                 .block_depth = kBlockDepth,
                                 .depth_step = 1,
                                 .element_bytes = sizeof(float),
                                 .pack_columns = pack_columns,
                                 .pack_row = nullptr,
                                 .multiply = multiply<Float32>};

#if HWY_TARGET == HWY_AVX2
namespace {

// Winograd's inner product: a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1. The last
// two terms belong to the row and to the column, so two multiply-adds become one and two additions.
// Zen runs additions on two more pipes, and is fastest with one pair in every four steps.
//
// The sums a + b lose the smaller one's low bits, so each row is scaled to the weights' magnitude.
// The error is then what plain float32 makes on weights that are all of that magnitude.
struct PairedFloat32 {
  static constexpr size_t kTileRows = 4;
  static constexpr bool kHasTerms = true;

  template <size_t kRows, size_t kVectors>
  static HWY_INLINE void four_steps(Tile<kRows, kVectors>& tile, size_t k, const float* panel) {
    Vector b0[kVectors];
    Vector b1[kVectors];
    TERCEL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      b0[v] = load(panel + v * kLanes);
      b1[v] = load(panel + kTileColumns + v * kLanes);
    }
    TERCEL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const Vector a0 = splat(tile.rows[r][k]);
      const Vector a1 = splat(tile.rows[r][k + 1]);
      TERCEL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        accumulate(hn::Add(a0, b1[v]), hn::Add(a1, b0[v]), tile.sums[r][v]);
      }
    }
    tile.multiply_add(k + 2, panel + 2 * kTileColumns);
    tile.multiply_add(k + 3, panel + 3 * kTileColumns);
  }
};

void pack_paired_columns(MatrixView source, size_t depth, size_t columns, std::byte* block) {
  pack_columns(source, depth, columns, block);
  auto* offsets = reinterpret_cast<float*>(block);
  float* panel = offsets + kTileColumns;
  std::fill(panel + depth * kTileColumns, panel + round_up(depth, 4) * kTileColumns, 0.0F);
  for (size_t c = 0; c < kTileColumns; c += kLanes) {
    Vector offset = splat(0);
    for (size_t k = 0; k < depth; k += 4) {
      offset = hn::MulAdd(load(panel + k * kTileColumns + c),
                          load(panel + (k + 1) * kTileColumns + c), offset);
    }
    store(offset, offsets + c);
  }
}

RowTerms pack_paired_row(const float* source, size_t depth, float magnitude, std::byte* row) {
  Vector squares = splat(0);
  Vector pairs = splat(0);
  for_each_vector(depth, [&](size_t k, size_t lanes) TERCEL_LAMBDA {
    const Vector x = load(source + k, lanes);
    squares = hn::Add(squares, hn::Mul(x, x));
    pairs = hn::Add(pairs, hn::Mul(x, hn::Shuffle2301(x)));
  });
  const float mean_square = sum_of(squares) / depth;
  const bool in_range = mean_square > 1e-24F && mean_square < 1e24F;
  // A power of two scales without rounding.
  const float ratio = in_range ? magnitude * 1.41F / std::sqrt(mean_square) : 1;
  const auto factor = std::bit_cast<float>(std::bit_cast<uint32_t>(ratio) & 0x7F800000);
  for_each_vector(depth, [&](size_t k, size_t lanes) TERCEL_LAMBDA {
    store(hn::Mul(load(source + k, lanes), splat(factor)), reinterpret_cast<float*>(row) + k);
  });
  if (!in_range)
    return {std::all_of(source, source + depth, [](float x) { return x == 0; }) ? 0 : NAN, 0};
  return {1 / factor, (hn::ExtractLane(pairs, 0) + hn::ExtractLane(pairs, 4)) * factor * factor};
}

bool count_sizeable(const std::byte* block, size_t depth, float least, float most, uint32_t* by_row,
                    uint32_t* by_column) {
  const hn::RebindToUnsigned<Floats> counts;
  const float* panel = reinterpret_cast<const float*>(block) + kTileColumns;
  auto bounded = hn::FirstN(Floats(), kLanes);
  for (size_t c = 0; c < kTileColumns; c += kLanes) {
    auto total = hn::LoadU(counts, by_column + c);
    for (size_t k = 0; k < depth; ++k) {
      const Vector size = hn::Abs(load(panel + k * kTileColumns + c));
      const auto sizeable = hn::Ge(size, splat(least));
      total = hn::Sub(total, hn::VecFromMask(counts, hn::RebindMask(counts, sizeable)));
      by_row[k] += hn::CountTrue(Floats(), sizeable);
      bounded = hn::And(bounded, hn::Le(size, splat(most)));
    }
    hn::StoreU(total, counts, by_column + c);
  }
  return hn::AllTrue(Floats(), bounded);
}

}  // namespace

constexpr ProductFormat kPairedFloat32{.name = "paired float32",
                                       .tile_rows = PairedFloat32::kTileRows,
                                       .tile_columns = kTileColumns,
                                       .block_depth = kBlockDepth,
                                       .depth_step = 4,
                                       .element_bytes = sizeof(float),
                                       .pack_columns = pack_paired_columns,
                                       .pack_row = pack_paired_row,
                                       .multiply = multiply<PairedFloat32>,
                                       .count_sizeable = count_sizeable,
                                       .fallback = &kFloat32};
#endif

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

const ProductFormat& float32_format(Target target) { return *TERCEL_FOR_TARGET(target, kFloat32); }

#if HWY_TARGETS & HWY_AVX2
const ProductFormat& paired_float32_format() { return N_AVX2::kPairedFloat32; }
#endif

}  // namespace tercel::cpu
#endif
