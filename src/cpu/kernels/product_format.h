// What a number format gives the product driver.
//
// The driver cuts the right-hand matrix into panels of `tile_columns`, and the depth into blocks
// of `block_depth`. For each block a format packs both sides, each with terms of its own (a scale
// or an offset for each row and each column), sums the block in its own arithmetic, and adds that
// to float32 sums. Integer formats fit the same mould: a block is what one scale covers, and is
// short enough that its sum cannot overflow.
#pragma once

#include <cmath>
#include <cstddef>
#include <string_view>

#include "cpu/kernels/rows.h"
#include "cpu/kernels/target.h"

namespace tercel::cpu {

/// What becomes of the finished sums: function(clamp(sum + bias + residual)).
struct Epilogue {
  /// One for each column, or null.
  const float* bias = nullptr;
  /// Laid out like the output, or null.
  const float* residual = nullptr;
  float lower = -INFINITY;
  float upper = INFINITY;
  UnaryKernel function = nullptr;
};

/// Turns a row's sum over one block into a float: (sum - offset - the column's offset) * scale.
/// A scale of NaN marks a row that the format cannot hold.
struct RowTerms {
  float scale;
  float offset;
};

/// A matrix of floats whose rows or columns are contiguous. It need not be aligned.
struct MatrixView {
  const float* data;
  size_t row_stride;
  size_t column_stride = 1;

  MatrixView from(size_t row, size_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// Any number of rows times one block of one panel.
struct Strip {
  const std::byte* rows;
  size_t row_bytes;
  const RowTerms* terms;
  size_t row_count;
  /// `tile_columns` floats of terms, then the elements.
  const std::byte* block;
  size_t depth;
  size_t columns;
  /// [row_count, tile_columns]: read unless `first`, and written unless `last`.
  float* sums;
  bool first;
  bool last;
  /// Used if `last`, all but its function. Its pointers are at the strip's first row and column.
  Epilogue epilogue;
  float* out;
  size_t out_stride;
  /// Memory to bring into the cache meanwhile.
  const std::byte* upcoming;
  size_t upcoming_bytes;
};

struct ProductFormat {
  std::string_view name;
  size_t tile_rows;
  size_t tile_columns;
  size_t block_depth;
  /// Both sides are padded with zeros to a multiple of this depth.
  size_t depth_step;
  size_t element_bytes;

  /// Packs a block of [depth, columns] into `block`.
  void (*pack_columns)(MatrixView source, size_t depth, size_t columns, std::byte* block);
  /// Packs a block of one row, which may write up to the next cache line. `magnitude` is the
  /// typical size of the other side's elements. Null if rows are plain floats, with no terms.
  RowTerms (*pack_row)(const float* source, size_t depth, float magnitude, std::byte* row);
  void (*multiply)(const Strip& strip);

  /// For a format that is accurate only on weights of even size: counts, by row and by column, the
  /// elements of a packed block of magnitude `least` or more. False if one is not within `most`.
  bool (*count_sizeable)(const std::byte* block, size_t depth, float least, float most,
                         uint32_t* by_row, uint32_t* by_column) = nullptr;
  /// Reads the same packed columns exactly, for the weights and rows that this format cannot hold.
  const ProductFormat* fallback = nullptr;
};

const ProductFormat& float32_format(Target target);

/// Float32 with a quarter of the multiplications traded for additions. Needs AVX2.
const ProductFormat& paired_float32_format();

}  // namespace tercel::cpu
