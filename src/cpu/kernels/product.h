// The product driver: out = epilogue(rows * columns), in any ProductFormat.
//
// Each element is summed in an order that depends only on the format and the depth, so a row's
// result is the same bit for bit whatever other rows there are and however the work is split.
#pragma once

#include <cstddef>

#include "base/function_ref.h"
#include "cpu/kernels/product_format.h"

namespace tercel::cpu {

/// The right-hand matrix, as panels in memory that the caller owns.
class PackedColumns {
 public:
  /// Only the layout. `pack` fills it.
  PackedColumns(const ProductFormat& format, size_t depth, size_t columns);

  size_t bytes() const { return panels() * panel_bytes_; }
  /// Uses `bytes()` of aligned memory that the caller fills block by block.
  void place(std::byte* memory) { data_ = memory; }
  /// Packs a [depth, columns] matrix into `bytes()` of aligned memory.
  void pack(MatrixView source, std::byte* memory);
  /// The same for constant weights, on several threads, falling back to an exact format where this
  /// one does not suit them. `packed(columns)` tells that a seat is done with those columns.
  void pack_weights(MatrixView source, std::byte* memory, size_t threads,
                    FunctionRef<void(size_t first, size_t count)> packed);

  const ProductFormat& format() const { return *format_; }
  size_t depth() const { return depth_; }
  size_t columns() const { return columns_; }
  size_t panels() const;
  size_t blocks() const { return blocks_; }
  size_t depth_of(size_t block) const;
  size_t columns_of(size_t panel) const;
  std::byte* block(size_t panel, size_t block) const {
    return data_ + panel * panel_bytes_ + block * block_bytes_;
  }
  size_t bytes_of(size_t block) const;
  float magnitude() const { return magnitude_; }
  /// The same memory, read by the format's fallback.
  PackedColumns exact() const;

 private:
  void pack_block(MatrixView source, size_t panel, size_t index);

  const ProductFormat* format_;
  size_t depth_;
  size_t columns_;
  size_t blocks_;
  size_t block_bytes_;
  size_t panel_bytes_;
  std::byte* data_ = nullptr;
  float magnitude_ = 1;
};

/// Where a product goes.
struct ProductOutput {
  float* data;
  size_t stride;
  Epilogue epilogue;

  ProductOutput from(size_t row, size_t column) const;
};

/// A band of rows of the left-hand matrix, ready to meet any panels of one PackedColumns.
class RowBand {
 public:
  /// The scratch memory that a band of up to `rows` needs.
  static size_t scratch_bytes(const PackedColumns& columns, size_t rows);

  RowBand() = default;
  /// `source` must outlive the band.
  RowBand(const PackedColumns& columns, const float* source, size_t stride, size_t rows,
          std::byte* scratch);

  /// Computes the panels [first, last) on this thread. `output` is at the band's first row.
  void multiply(size_t first, size_t last, const ProductOutput& output) const;
  void multiply(const ProductOutput& output) const { multiply(0, columns_->panels(), output); }

 private:
  void redo_unheld_rows(size_t first, size_t last, const ProductOutput& output) const;

  const PackedColumns* columns_ = nullptr;
  const float* source_ = nullptr;
  size_t stride_ = 0;
  size_t count_ = 0;
  const std::byte* rows_ = nullptr;
  size_t row_bytes_ = 0;
  size_t block_bytes_ = 0;
  RowTerms* terms_ = nullptr;
  float* sums_ = nullptr;
  bool all_held_ = true;
};

/// Cuts a product into tasks, each a band of rows by a range of columns. A thread's tasks follow
/// one another along a band, so it prepares each band once.
class BandSplit {
 public:
  struct Extent {
    size_t count;
    /// A part is a multiple of `step`, and at most about `most`.
    size_t step;
    size_t most;
  };
  struct Range {
    size_t first;
    size_t count;
  };

  /// `work` is the number of multiply-adds.
  BandSplit(Extent rows, Extent columns, size_t work, size_t threads);

  size_t threads() const { return threads_; }
  size_t band_rows() const;
  /// `is_new` is true if the seat's last task was in another band.
  void run(FunctionRef<void(size_t seat, Range rows, bool is_new, Range columns)> task) const;

 private:
  Extent rows_;
  size_t columns_;
  size_t threads_;
  size_t bands_;
  size_t task_columns_;
};

/// A whole product, split over threads.
class Product {
 public:
  /// Writes the rows [first, first + count) of the left-hand matrix, `stride` apart.
  using Gather = FunctionRef<void(size_t first, size_t count, float* rows, size_t stride)>;

  /// `gathers` says which `run` will be called.
  Product(const PackedColumns& columns, size_t rows, size_t threads, bool gathers = false);

  size_t scratch_bytes() const { return split_.threads() * seat_bytes_; }
  void run(const float* source, size_t stride, const ProductOutput& output,
           std::byte* scratch) const;
  /// For rows that lie nowhere in memory, such as a convolution's patches.
  void run(Gather gather, const ProductOutput& output, std::byte* scratch) const;

 private:
  void run_bands(FunctionRef<MatrixView(BandSplit::Range, float* buffer)> rows_of,
                 const ProductOutput& output, std::byte* scratch) const;

  const PackedColumns& columns_;
  BandSplit split_;
  size_t gathered_bytes_;
  size_t seat_bytes_;
};

/// A row stride for `count` floats that spreads rows over the cache's sets, and that RowBand reads
/// in place.
constexpr size_t spread_stride(size_t count) { return (count + 15) / 16 * 16 | 16; }

}  // namespace tercel::cpu
