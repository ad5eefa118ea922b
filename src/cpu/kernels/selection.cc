#include "cpu/kernels/selection.h"

#include <bit>
#include <cmath>

#include "base/shape.h"
#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/selection.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

using Places = hn::RebindToSigned<Floats>;

// The best of `length` vectors, `stride` apart, in each of `lanes`.
HWY_INLINE std::array<int32_t, kLanes> lead(const ExtremeSearch& search, const float* in,
                                            size_t length, size_t stride, size_t lanes) {
  const Vector sign = splat(search.largest ? 0.0F : -0.0F);
  Vector best = splat(-INFINITY);
  auto places = hn::Zero(Places());
  for (size_t k = 0; k < length; ++k) {
    const Vector x = hn::Xor(load(in + k * stride, lanes), sign);
    const auto wins = search.last ? hn::Or(hn::Ge(x, best), hn::IsNaN(x))
                                  : hn::Not(hn::Or(hn::Le(x, best), hn::IsNaN(best)));
    best = hn::IfThenElse(wins, x, best);
    places = hn::IfThenElse(hn::RebindMask(Places(), wins),
                            hn::Set(Places(), static_cast<int32_t>(k)), places);
  }
  std::array<int32_t, kLanes> leaders;
  hn::StoreU(places, Places(), leaders.data());
  return leaders;
}

// A lone column is dealt out to the lanes, whose leaders then meet what is left over.
size_t find_in_row(const ExtremeSearch& search) {
  size_t best = 0;
  const auto meet = [&](size_t place) {
    const float x = search.in[place];
    const float held = search.in[best];
    const bool ties = x == held || (std::isnan(x) && std::isnan(held));
    const bool beats = std::isnan(x) || (search.largest ? x > held : x < held);
    if (ties ? (place > best) == search.last : beats) best = place;
  };
  const size_t vectors = search.length < 2 * kLanes ? 0 : search.length / kLanes;
  if (vectors > 0) {
    const auto leaders = lead(search, search.in, vectors, kLanes, kLanes);
    for (size_t lane = 0; lane < kLanes; ++lane) meet(leaders[lane] * kLanes + lane);
  }
  for (size_t place = vectors * kLanes; place < search.length; ++place) meet(place);
  return best;
}

void find_extremes(const ExtremeSearch& search, int64_t* rows) {
  if (search.stride == 1) {
    *rows = find_in_row(search);
    return;
  }
  for_each_vector(search.columns, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const auto leaders = lead(search, search.in + i, search.length, search.stride, lanes);
    std::copy_n(leaders.begin(), lanes, rows + i);
  });
}

std::vector<size_t> suppress(std::span<const std::array<float, 4>> boxes, float most_overlap,
                             size_t limit) {
  // Boxes that do not touch overlap by 0, which is then already too much.
  limit = std::min(limit, most_overlap < 0 ? 1 : boxes.size());
  // A row for each coordinate of the boxes kept. The empty boxes after those touch nothing.
  const size_t stride = round_up(limit, kLanes);
  std::vector<float> rows(4 * stride);
  std::vector<size_t> kept;
  for (size_t index = 0; index < boxes.size() && kept.size() < limit; ++index) {
    const std::array<float, 4> box = boxes[index];
    const Vector area = splat((box[2] - box[0]) * (box[3] - box[1]));
    bool covered = false;
    for (size_t i = 0; i < kept.size() && !covered; i += kLanes) {
      const auto side = [&](size_t k) TERCEL_LAMBDA { return load(&rows[k * stride + i]); };
      const auto common = [&](size_t k) TERCEL_LAMBDA {
        return relu(
            hn::Sub(at_most(splat(box[k + 2]), side(k + 2)), at_least(splat(box[k]), side(k))));
      };
      const Vector shared = hn::Mul(common(0), common(1));
      const auto touches = hn::Gt(shared, splat(0));
      if (hn::AllFalse(Floats(), touches)) continue;
      const Vector areas = hn::Mul(hn::Sub(side(2), side(0)), hn::Sub(side(3), side(1)));
      const Vector overlap = hn::Div(shared, hn::Sub(hn::Add(area, areas), shared));
      covered = !hn::AllFalse(Floats(), hn::And(touches, hn::Gt(overlap, splat(most_overlap))));
    }
    if (covered) continue;
    for (size_t k = 0; k < 4; ++k) rows[k * stride + kept.size()] = box[k];
    kept.push_back(index);
  }
  return kept;
}

}  // namespace

constexpr SelectionKernels kSelectionKernels{find_extremes, suppress};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {
namespace {

// An integer that compares as the float does, with NaN as the largest.
uint32_t sort_key(float value) {
  const auto bits = std::bit_cast<uint32_t>(value == 0 ? 0 : value);
  return std::isnan(value) ? UINT32_MAX : value < 0 ? ~bits : bits | 1U << 31;
}

}  // namespace

void top_k(const float* in, size_t length, bool largest, size_t count, float* values,
           int64_t* indices, uint64_t* keys) {
  const uint32_t flip = largest ? UINT32_MAX : 0;
  for (size_t i = 0; i < length; ++i) keys[i] = uint64_t{sort_key(in[i]) ^ flip} << 32 | i;
  // A small heap turns most elements away with one comparison.
  if (count * 64 < length) {
    std::partial_sort(keys, keys + count, keys + length);
  } else {
    std::nth_element(keys, keys + count, keys + length);
    std::sort(keys, keys + count);
  }
  for (size_t i = 0; i < count; ++i) {
    indices[i] = static_cast<uint32_t>(keys[i]);
    values[i] = in[indices[i]];
  }
}

const SelectionKernels& selection_kernels(Target target) {
  return *TERCEL_FOR_TARGET(target, kSelectionKernels);
}

}  // namespace tercel::cpu
#endif
