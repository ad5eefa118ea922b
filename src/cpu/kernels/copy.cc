#include "cpu/kernels/copy.h"

#include <cstdlib>
#include <utility>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/copy.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

constexpr ptrdiff_t kWord = sizeof(float);

HWY_INLINE const float* words(const std::byte* at) { return reinterpret_cast<const float*>(at); }
HWY_INLINE float* words(std::byte* at) { return reinterpret_cast<float*>(at); }

// An element of kBytes to twice that is two moves that overlap. With 0 its size may be any.
template <size_t kBytes, bool kExact = false>
HWY_NOINLINE void copy_each(const CopyTile tile) {
  const size_t rest = tile.element_bytes - kBytes;
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(tile.rows.size); ++row) {
    const std::byte* from = tile.from + row * tile.rows.strides[0];
    std::byte* to = tile.to + row * tile.rows.strides[1];
#pragma GCC unroll 4
    for (ptrdiff_t column = 0; column < static_cast<ptrdiff_t>(tile.columns.size); ++column) {
      const std::byte* source = from + column * tile.columns.strides[0];
      std::byte* target = to + column * tile.columns.strides[1];
      std::memcpy(target, source, kBytes == 0 ? rest : kBytes);
      if (kBytes > 0 && !kExact) std::memcpy(target + rest, source + rest, kBytes);
    }
  }
}

// Copies what a kernel that did the first `rows` by `columns` words has left.
HWY_INLINE void copy_margins(const CopyTile& tile, ptrdiff_t rows, ptrdiff_t columns) {
  const auto part = [&](ptrdiff_t row, size_t height, ptrdiff_t column) TERCEL_LAMBDA {
    if (height == 0 || tile.columns.size == static_cast<size_t>(column)) return;
    copy_each<kWord, true>(
        {tile.from + row * tile.rows.strides[0] + column * tile.columns.strides[0],
         tile.to + row * tile.rows.strides[1] + column * tile.columns.strides[1],
         kWord,
         {height, tile.rows.strides},
         {tile.columns.size - column, tile.columns.strides}});
  };
  part(0, rows, columns);
  part(rows, tile.rows.size - rows, 0);
}

void fill_rows(const CopyTile tile) {
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(tile.rows.size); ++row) {
    float word = 0;
    std::memcpy(&word, tile.from + row * tile.rows.strides[0], kWord);
    float* to = words(tile.to + row * tile.rows.strides[1]);
    for_each_vector(tile.columns.size, [&](size_t i, size_t lanes)
                                           TERCEL_LAMBDA { store(splat(word), to + i, lanes); });
  }
}

#if HWY_TARGET != HWY_SCALAR
// Two or three planes to pixels.
void interleave(const CopyTile tile) {
  const size_t planes = tile.columns.size;
  size_t i = 0;
  for (; i + kLanes <= tile.rows.size; i += kLanes) {
    const auto plane = [&](ptrdiff_t index) TERCEL_LAMBDA {
      return load(words(tile.from + index * tile.columns.strides[0]) + i);
    };
    float* to = words(tile.to) + i * planes;
    planes == 2 ? hn::StoreInterleaved2(plane(0), plane(1), Floats(), to)
                : hn::StoreInterleaved3(plane(0), plane(1), plane(2), Floats(), to);
  }
  copy_margins(tile, i, planes);
}

void deinterleave(const CopyTile tile) {
  const size_t planes = tile.rows.size;
  size_t i = 0;
  for (; i + kLanes <= tile.columns.size; i += kLanes) {
    const float* from = words(tile.from) + i * planes;
    Vector first;
    Vector second;
    if (planes == 2) {
      hn::LoadInterleaved2(Floats(), from, first, second);
    } else {
      Vector third;
      hn::LoadInterleaved3(Floats(), from, first, second, third);
      store(third, words(tile.to + 2 * tile.rows.strides[1]) + i);
    }
    store(first, words(tile.to) + i);
    store(second, words(tile.to + tile.rows.strides[1]) + i);
  }
  copy_margins(tile, planes, i);
}

void transpose(const CopyTile tile) {
  const ptrdiff_t from_stride = tile.columns.strides[0];
  const ptrdiff_t to_stride = tile.rows.strides[1];
  if (tile.columns.size < 4 && to_stride == kWord * static_cast<ptrdiff_t>(tile.columns.size))
    return interleave(tile);
  if (tile.rows.size < 4 && from_stride == kWord * static_cast<ptrdiff_t>(tile.rows.size))
    return deinterleave(tile);

  const auto square = [&](ptrdiff_t row, ptrdiff_t column) TERCEL_LAMBDA {
    transpose_square(
        [&](ptrdiff_t i)
            TERCEL_LAMBDA { return words(tile.from + (column + i) * from_stride) + row; },
        [&](ptrdiff_t i) TERCEL_LAMBDA { return words(tile.to + (row + i) * to_stride) + column; });
  };
  const ptrdiff_t rows = tile.rows.size / 4 * 4;
  const ptrdiff_t columns = tile.columns.size / 4 * 4;
  // Lines that lie far apart may share a cache set, so that side's are finished four at a time.
  if (std::abs(from_stride) > to_stride) {
    for (ptrdiff_t column = 0; column < columns; column += 4) {
      for (ptrdiff_t row = 0; row < rows; row += 4) square(row, column);
    }
  } else {
    for (ptrdiff_t row = 0; row < rows; row += 4) {
      for (ptrdiff_t column = 0; column < columns; column += 4) square(row, column);
    }
  }
  copy_margins(tile, rows, columns);
}
#endif

}  // namespace

void copy_tile(CopyTile tile) {
  const ptrdiff_t given = tile.element_bytes;
  if (tile.columns.size == 1 || tile.columns.strides == CopyLoops::Offsets{given, given}) {
    tile.element_bytes *= tile.columns.size;
    tile.columns = tile.rows;
    tile.rows = {};
  }
  const size_t bytes = tile.element_bytes;
  if (bytes == kWord && tile.columns.strides[1] == kWord) {
    if (tile.columns.strides[0] == 0) return fill_rows(tile);
#if HWY_TARGET != HWY_SCALAR
    if (tile.rows.strides[0] == kWord && tile.rows.size > 1 && tile.columns.size > 1)
      return transpose(tile);
#endif
  }
  if (bytes == 1) return copy_each<1, true>(tile);
  if (bytes < 4) return copy_each<2>(tile);
  if (bytes == 4) return copy_each<4, true>(tile);
  if (bytes <= 8) return copy_each<4>(tile);
  if (bytes <= 16) return copy_each<8>(tile);
  if (bytes <= 32) return copy_each<16>(tile);
  if (bytes <= 64) return copy_each<32>(tile);
  if (bytes <= 128) return copy_each<64>(tile);
  copy_each<0>(tile);
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

CopyKernel copy_kernel(Target target) { return TERCEL_FOR_TARGET(target, copy_tile); }

void copy_strided(CopyKernel kernel, CopyLoops loops, size_t element_bytes, const std::byte* from,
                  std::byte* to, size_t threads) {
  constexpr size_t kTileBytes = 16384;
  constexpr size_t kTinyBytes = 512;
  constexpr size_t kLeastSide = 64;
  if (loops.turns() == 0) return;
  CopyLoops::Axis columns = loops.take_innermost();
  // A short contiguous run is one larger element.
  if (const ptrdiff_t bytes = element_bytes; columns.strides == CopyLoops::Offsets{bytes, bytes} &&
                                             columns.size * bytes <= kTileBytes / kLeastSide) {
    element_bytes *= columns.size;
    columns = loops.take_innermost();
  }
  // A tile spans the axis along which the source is contiguous, so that it reads whole lines too.
  size_t across = 0;
  while (across < loops.rank &&
         loops.axes[across].strides[0] != static_cast<ptrdiff_t>(element_bytes))
    ++across;
  bool transposes = across < loops.rank && columns.strides[0] != 0 && element_bytes < 64;
  CopyLoops::Axis rows = transposes ? loops.take(across) : loops.take_innermost();
  // Tiny tiles, such as a shuffle of one pixel's channels, go many at a time and row by row.
  CopyLoops::Axis layers;
  if (rows.size * columns.size * element_bytes <= kTinyBytes && loops.rank > 0) {
    layers = std::exchange(rows, std::exchange(columns, loops.take_innermost()));
    transposes = true;
  }

  const size_t area = kTileBytes / (element_bytes * layers.size);
  const auto blocks = [](size_t size, size_t step) {
    return Blocks{size, std::min(size, step < 16 ? step : round_up(step, 16))};
  };
  const Blocks down = blocks(rows.size, std::max(area / columns.size, transposes ? kLeastSide : 1));
  const Blocks along = blocks(columns.size, divide_up(area, down.step));
  const size_t tiles = down.count() * along.count();
  const size_t tile_bytes = layers.size * down.step * along.step * element_bytes;
  for_runs(threads, loops.turns() * tiles, tile_bytes / sizeof(float),
           [&](size_t first, size_t count, size_t) {
             for (size_t tile = first; tile < first + count; ++tile) {
               const size_t y = tile % tiles / along.count();
               const size_t x = tile % along.count();
               CopyLoops::Offsets at = loops.offsets(tile / tiles);
               for (const size_t i : {0, 1})
                 at[i] += down.first(y) * rows.strides[i] + along.first(x) * columns.strides[i];
               for (ptrdiff_t z = 0; z < static_cast<ptrdiff_t>(layers.size); ++z) {
                 kernel({from + at[0] + z * layers.strides[0],
                         to + at[1] + z * layers.strides[1],
                         element_bytes,
                         {down.size_of(y), rows.strides},
                         {along.size_of(x), columns.strides}});
               }
             }
           });
}

}  // namespace tercel::cpu
#endif
