#include "cpu/kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "cpu/kernels/product.h"

namespace tercel::cpu {
namespace {

constexpr size_t kQueriesAtOnce = 24;

struct Layout {
  Layout(const ProductFormat& format, size_t key_count, size_t depth, size_t width)
      : keys(format, depth, key_count),
        values(format, key_count, width),
        score_stride(spread_stride(key_count)),
        score_bytes(kQueriesAtOnce * score_stride * sizeof(float)),
        band_bytes(std::max(RowBand::scratch_bytes(keys, kQueriesAtOnce),
                            RowBand::scratch_bytes(values, kQueriesAtOnce))) {}

  PackedColumns keys;
  PackedColumns values;
  size_t score_stride;
  size_t score_bytes;
  size_t band_bytes;
};

}  // namespace

size_t attention_scratch_bytes(const InstructionSet& set, size_t keys, size_t depth, size_t width) {
  const Layout layout(*set.float32, keys, depth, width);
  return layout.keys.bytes() + layout.values.bytes() + layout.score_bytes + layout.band_bytes;
}

void attend(const InstructionSet& set, const AttentionHead& head, std::byte* scratch) {
  Layout layout(*set.float32, head.keys, head.depth, head.width);
  auto* scores = reinterpret_cast<float*>(scratch);
  std::byte* band = scratch + layout.score_bytes;
  layout.keys.pack({head.key, 1, head.key_stride}, band + layout.band_bytes);
  layout.values.pack({head.value, head.value_stride},
                     band + layout.band_bytes + layout.keys.bytes());

  for (size_t first = 0; first < head.queries; first += kQueriesAtOnce) {
    const size_t count = std::min(kQueriesAtOnce, head.queries - first);
    RowBand(layout.keys, head.query + first * head.query_stride, head.query_stride, count, band)
        .multiply({scores, layout.score_stride});
    for (size_t i = 0; i < count; ++i) {
      float* row = scores + i * layout.score_stride;
      const float* bias = head.bias.data ? head.bias.from(first + i, 0).data : nullptr;
      float scale = head.scale;
      if (bias != nullptr && head.bias.column_stride == 0) {
        for (size_t j = 0; j < head.keys; ++j) row[j] = row[j] * scale + *bias;
        bias = nullptr;
        scale = 1;
      }
      set.rows->softmax(row, scale, bias, row, head.keys);
      // A softmax is NaN everywhere or nowhere.
      if (head.guarded && head.keys > 0 && std::isnan(row[0])) std::fill_n(row, head.keys, 0.0F);
    }
    RowBand(layout.values, scores, layout.score_stride, count, band)
        .multiply({head.out + first * head.out_stride, head.out_stride});
  }
}

}  // namespace tercel::cpu
