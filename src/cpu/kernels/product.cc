#include "cpu/kernels/product.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/shape.h"
#include "base/thread_pool.h"

namespace tercel::cpu {
namespace {

// One block of a band and the sums of one group of panels stay well within the smallest L2.
constexpr size_t kBandRows = 96;
constexpr size_t kGroupColumns = 128;
// A task of fewer multiply-adds costs more to hand to another thread than to do.
constexpr size_t kTaskWork = 1 << 17;
// Reading a weight from memory takes about as long as multiplying this many rows by it.
constexpr size_t kRowsPerWeightRead = 8;
constexpr size_t kBandBytes = round_up(sizeof(RowBand), kAlignment);

// Weights count as even if three quarters of each row and column are at least 1/64 of the typical
// magnitude, and none is over 1024 times it.
constexpr float kLeastWeight = 1.0F / 64;
constexpr float kMostWeight = 1024;

size_t group_panels(const ProductFormat& format) {
  return divide_up(kGroupColumns, format.tile_columns);
}

size_t row_bytes_of(const PackedColumns& columns) {
  // The extra line keeps the rows of a tile out of each other's cache sets.
  return round_up(columns.depth_of(0) * columns.format().element_bytes, kAlignment) + kAlignment;
}

// The root mean square of a sample along the diagonals.
float typical_magnitude(MatrixView source, size_t depth, size_t columns) {
  constexpr size_t kSamples = 1024;
  double squares = 0;
  for (size_t i = 0; i < kSamples; ++i) {
    float weight = 0;
    std::memcpy(&weight, source.from(i * 37 % depth, i % std::min<size_t>(columns, 32)).data,
                sizeof(float));
    squares += double{weight} * weight;
  }
  return static_cast<float>(std::sqrt(squares / kSamples));
}

bool mostly(const std::vector<uint32_t>& counts, size_t used, size_t total) {
  return std::all_of(counts.begin(), counts.begin() + used,
                     [&](uint32_t count) { return count >= total * 3 / 4; });
}

}  // namespace

PackedColumns::PackedColumns(const ProductFormat& format, size_t depth, size_t columns)
    : format_(&format),
      depth_(depth),
      columns_(columns),
      blocks_(std::max<size_t>(1, divide_up(depth, format.block_depth))),
      block_bytes_(bytes_of(0)),
      panel_bytes_(round_up((blocks_ - 1) * block_bytes_ + bytes_of(blocks_ - 1), kAlignment)) {}

size_t PackedColumns::panels() const { return divide_up(columns_, format_->tile_columns); }

size_t PackedColumns::depth_of(size_t block) const {
  return std::min(format_->block_depth, depth_ - block * format_->block_depth);
}

size_t PackedColumns::columns_of(size_t panel) const {
  return std::min(format_->tile_columns, columns_ - panel * format_->tile_columns);
}

size_t PackedColumns::bytes_of(size_t block) const {
  return format_->tile_columns *
         (sizeof(float) + round_up(depth_of(block), format_->depth_step) * format_->element_bytes);
}

PackedColumns PackedColumns::exact() const {
  PackedColumns result = *this;
  result.format_ = format_->fallback;
  return result;
}

void PackedColumns::pack_block(MatrixView source, size_t panel, size_t index) {
  format_->pack_columns(source.from(index * format_->block_depth, panel * format_->tile_columns),
                        depth_of(index), columns_of(panel), block(panel, index));
}

void PackedColumns::pack(MatrixView source, std::byte* memory) {
  data_ = memory;
  for (size_t panel = 0, count = panels(); panel < count; ++panel) {
    for (size_t index = 0; index < blocks_; ++index) pack_block(source, panel, index);
  }
}

void PackedColumns::pack_weights(MatrixView source, std::byte* memory, size_t threads,
                                 FunctionRef<void(size_t, size_t)> packed) {
  data_ = memory;
  const bool checked = format_->count_sizeable != nullptr;
  if (checked && depth_ > 0 && columns_ > 0)
    magnitude_ = typical_magnitude(source, depth_, columns_);
  const size_t width = format_->tile_columns;
  std::vector<uint32_t> by_row(depth_);
  std::vector<uint32_t> by_column(panels() * width);
  bool bounded = magnitude_ > 1e-9F && magnitude_ < 1e9F;
  std::mutex merging;

  // Each task fills about a huge page, so that no two threads wait for the same one.
  const size_t task_panels = divide_up(2 << 20, panel_bytes_);
  parallel_for(threads, divide_up(panels(), task_panels), [&](size_t task, size_t) {
    const size_t first = task * task_panels;
    const size_t last = std::min(panels(), first + task_panels);
    std::vector<uint32_t> own_by_row(depth_);
    bool own_bounded = true;
    for (size_t panel = first; panel < last; ++panel) {
      for (size_t index = 0; index < blocks_; ++index) {
        pack_block(source, panel, index);
        own_bounded &=
            !checked || format_->count_sizeable(block(panel, index), depth_of(index),
                                                magnitude_ * kLeastWeight, magnitude_ * kMostWeight,
                                                own_by_row.data() + index * format_->block_depth,
                                                &by_column[panel * width]);
      }
    }
    packed(first * width, std::min(columns_, last * width) - first * width);
    const std::scoped_lock lock(merging);
    bounded &= own_bounded;
    std::ranges::transform(by_row, own_by_row, by_row.begin(), std::plus());
  });
  if (checked &&
      !(bounded && mostly(by_row, depth_, columns_) && mostly(by_column, columns_, depth_)))
    *this = exact();
}

ProductOutput ProductOutput::from(size_t row, size_t column) const {
  ProductOutput moved{data + row * stride + column, stride, epilogue};
  if (epilogue.bias) moved.epilogue.bias += column;
  if (epilogue.residual) moved.epilogue.residual += row * stride + column;
  return moved;
}

size_t RowBand::scratch_bytes(const PackedColumns& columns, size_t rows) {
  const size_t sums =
      group_panels(columns.format()) * columns.format().tile_columns * sizeof(float);
  return round_up(rows * (sums + columns.blocks() * (row_bytes_of(columns) + sizeof(RowTerms))),
                  kAlignment);
}

RowBand::RowBand(const PackedColumns& columns, const float* source, size_t stride, size_t rows,
                 std::byte* scratch)
    : columns_(&columns),
      source_(source),
      stride_(stride),
      count_(rows),
      sums_(reinterpret_cast<float*>(scratch)) {
  const ProductFormat& format = columns.format();
  // Plain rows are read where they lie, unless they are scattered or would share cache sets.
  if (!format.pack_row && (rows == 1 || (stride < columns.depth() + 32 && stride % 256 != 0))) {
    rows_ = reinterpret_cast<const std::byte*>(source);
    row_bytes_ = stride * sizeof(float);
    block_bytes_ = format.block_depth * sizeof(float);
    return;
  }
  std::byte* packed = scratch + rows * group_panels(format) * format.tile_columns * sizeof(float);
  rows_ = packed;
  row_bytes_ = row_bytes_of(columns);
  block_bytes_ = rows * row_bytes_;
  terms_ = reinterpret_cast<RowTerms*>(packed + columns.blocks() * block_bytes_);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t block = 0; block < columns.blocks(); ++block) {
      const float* from = source + row * stride + block * format.block_depth;
      std::byte* to = packed + block * block_bytes_ + row * row_bytes_;
      if (format.pack_row) {
        const RowTerms terms =
            format.pack_row(from, columns.depth_of(block), columns.magnitude(), to);
        terms_[block * rows + row] = terms;
        all_held_ &= !std::isnan(terms.scale);
      } else {
        std::copy_n(from, columns.depth_of(block), reinterpret_cast<float*>(to));
      }
    }
  }
}

void RowBand::multiply(size_t first, size_t last, const ProductOutput& output) const {
  const PackedColumns& columns = *columns_;
  const ProductFormat& format = columns.format();
  const size_t group = group_panels(format);
  Strip strip{.row_bytes = row_bytes_, .row_count = count_, .out_stride = output.stride};
  for (size_t begin = first; begin < last; begin += group) {
    const size_t end = std::min(last, begin + group);
    for (size_t block = 0; block < columns.blocks(); ++block) {
      strip.rows = rows_ + block * block_bytes_;
      strip.terms = terms_ ? terms_ + block * count_ : nullptr;
      strip.depth = round_up(columns.depth_of(block), format.depth_step);
      strip.first = block == 0;
      strip.last = block + 1 == columns.blocks();
      strip.upcoming_bytes = columns.bytes_of(0);
      for (size_t panel = begin; panel < end; ++panel) {
        const ProductOutput place = output.from(0, panel * format.tile_columns);
        strip.block = columns.block(panel, block);
        strip.columns = columns.columns_of(panel);
        strip.sums = sums_ + (panel - begin) * count_ * format.tile_columns;
        strip.epilogue = place.epilogue;
        strip.out = place.data;
        strip.upcoming = panel + 1 < end ? columns.block(panel + 1, block)
                         : strip.last    ? columns.block(end, 0)
                                         : columns.block(begin, block + 1);
        format.multiply(strip);
      }
    }
    if (const UnaryKernel function = output.epilogue.function) {
      float* out = output.data + begin * format.tile_columns;
      function(out, out, count_,
               std::min(columns.columns(), end * format.tile_columns) - begin * format.tile_columns,
               output.stride);
    }
  }
  if (!all_held_) redo_unheld_rows(first, last, output);
}

void RowBand::redo_unheld_rows(size_t first, size_t last, const ProductOutput& output) const {
  const PackedColumns exact = columns_->exact();
  for (size_t row = 0; row < count_; ++row) {
    bool held = true;
    for (size_t block = 0; block < exact.blocks(); ++block)
      held &= !std::isnan(terms_[block * count_ + row].scale);
    if (held) continue;
    RowBand(exact, source_ + row * stride_, stride_, 1, reinterpret_cast<std::byte*>(sums_))
        .multiply(first, last, output.from(row, 0));
  }
}

BandSplit::BandSplit(Extent rows, Extent columns, size_t work, size_t threads)
    : rows_(rows),
      columns_(columns.count),
      threads_(std::clamp<size_t>(work / kTaskWork, 1, threads)) {
  bands_ = divide_up(rows.count, rows.most);
  if (rows.count <= 2 * rows.most &&
      columns.count >= std::max(rows.count, columns.most * threads_)) {
    // Few rows by many columns: splitting the columns is more even, and reads each weight once.
    bands_ = 1;
  } else if (bands_ * 2 > threads_ || columns.count < rows.count) {
    // Threads that share a band each prepare it, so they get bands of their own.
    bands_ = round_up(bands_, threads_);
  }
  bands_ = std::max<size_t>(1, std::min(bands_, divide_up(rows.count, rows.step)));
  // Several tasks for each thread even out cores that run at different speeds.
  const size_t parts = threads_ == 1 ? 1 : divide_up(threads_ * 6, bands_);
  task_columns_ =
      round_up(std::clamp<size_t>(columns.count / parts, 1, columns.most), columns.step);
}

size_t BandSplit::band_rows() const {
  return divide_up(divide_up(rows_.count, rows_.step), bands_) * rows_.step;
}

void BandSplit::run(FunctionRef<void(size_t, Range, bool, Range)> task) const {
  const size_t steps = divide_up(rows_.count, rows_.step);
  const size_t parts = divide_up(columns_, task_columns_);
  struct alignas(kAlignment) Seat {
    size_t band;
  };
  std::array<Seat, kMaxThreads> seats;
  std::fill_n(seats.begin(), threads_, Seat{SIZE_MAX});
  parallel_for(threads_, steps == 0 ? 0 : bands_ * parts, [&](size_t index, size_t seat) {
    const size_t band = index / parts;
    const size_t row = steps * band / bands_ * rows_.step;
    const size_t end = std::min(rows_.count, steps * (band + 1) / bands_ * rows_.step);
    const size_t column = index % parts * task_columns_;
    task(seat, {row, end - row}, std::exchange(seats[seat].band, band) != band,
         {column, std::min(task_columns_, columns_ - column)});
  });
}

Product::Product(const PackedColumns& columns, size_t rows, size_t threads, bool gathers)
    : columns_(columns),
      split_({rows, columns.format().tile_rows, kBandRows},
             {columns.columns(), columns.format().tile_columns, kGroupColumns},
             std::max<size_t>(rows, kRowsPerWeightRead) * columns.depth() * columns.columns(),
             threads),
      gathered_bytes_(gathers ? split_.band_rows() * spread_stride(columns.depth()) * sizeof(float)
                              : 0),
      seat_bytes_(kBandBytes + gathered_bytes_ +
                  RowBand::scratch_bytes(columns, split_.band_rows())) {}

void Product::run(const float* source, size_t stride, const ProductOutput& output,
                  std::byte* scratch) const {
  run_bands([&](BandSplit::Range rows,
                float*) { return MatrixView{source + rows.first * stride, stride}; },
            output, scratch);
}

void Product::run(Gather gather, const ProductOutput& output, std::byte* scratch) const {
  const size_t stride = spread_stride(columns_.depth());
  const auto rows_of = [&](BandSplit::Range rows, float* buffer) {
    gather(rows.first, rows.count, buffer, stride);
    return MatrixView{buffer, stride};
  };
  run_bands(rows_of, output, scratch);
}

void Product::run_bands(FunctionRef<MatrixView(BandSplit::Range, float*)> rows_of,
                        const ProductOutput& output, std::byte* scratch) const {
  const size_t width = columns_.format().tile_columns;
  split_.run([&](size_t seat, BandSplit::Range rows, bool is_new, BandSplit::Range columns) {
    std::byte* memory = scratch + seat * seat_bytes_;
    if (is_new) {
      const MatrixView source = rows_of(rows, reinterpret_cast<float*>(memory + kBandBytes));
      new (memory) RowBand(columns_, source.data, source.row_stride, rows.count,
                           memory + kBandBytes + gathered_bytes_);
    }
    std::launder(reinterpret_cast<RowBand*>(memory))
        ->multiply(columns.first / width, divide_up(columns.first + columns.count, width),
                   output.from(rows.first, 0));
  });
}

}  // namespace tercel::cpu
