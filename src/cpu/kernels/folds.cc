#include "cpu/kernels/folds.h"

#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/folds.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

template <Fold kFold>
HWY_INLINE Vector identity() {
  return splat(kFold == Fold::Max   ? -INFINITY
               : kFold == Fold::Min ? INFINITY
               : kFold == Fold::Sum ? 0
                                    : 1);
}

template <Fold kFold>
HWY_INLINE Vector fold(Vector a, Vector b) {
  if (kFold == Fold::Max) return maximum(a, b);
  if (kFold == Fold::Min) return minimum(a, b);
  return kFold == Fold::Sum ? hn::Add(a, b) : hn::Mul(a, b);
}

template <Fold kFold>
void fold_columns(const Folding& given) {
  const Folding f = given;
  for (size_t r = 0; r < f.repeats; ++r) {
    const float* in = f.in + r * f.repeat_stride;
    accumulate_columns(
        f.width, f.length, identity<kFold>(),
        [&](Vector total, size_t k, size_t i, size_t lanes)
            TERCEL_LAMBDA { return fold<kFold>(total, load(in + k * f.stride + i, lanes)); },
        [&](Vector total, size_t i, size_t lanes) TERCEL_LAMBDA {
          store(hn::Mul(total, splat(f.scale)), f.out + r * f.width + i, lanes);
        });
  }
}

// Folds `count` elements into one vector. `step(total, index, lanes)` takes in the next ones.
template <Fold kFold, class Step>
HWY_INLINE Vector fold_row(size_t count, const Step& step) {
  Vector totals[4] = {identity<kFold>(), identity<kFold>(), identity<kFold>(), identity<kFold>()};
  size_t done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    TERCEL_UNROLL
    for (size_t v = 0; v < 4; ++v) totals[v] = step(totals[v], done + v * kLanes, kLanes);
  }
  Vector total = fold<kFold>(fold<kFold>(totals[0], totals[1]), fold<kFold>(totals[2], totals[3]));
  for_each_vector(count - done, [&](size_t i, size_t lanes)
                                    TERCEL_LAMBDA { total = step(total, done + i, lanes); });
  return total;
}

template <Fold kFold>
HWY_INLINE float fold_lanes(Vector x) {
  if (kFold == Fold::Sum) return sum_of(x);
  if (kFold == Fold::Product) {
    float lanes[kLanes];
    store(x, lanes);
    for (size_t i = 1; i < kLanes; ++i) lanes[0] *= lanes[i];
    return lanes[0];
  }
  if (!hn::AllFalse(Floats(), hn::IsNaN(x))) return NAN;
  return hn::GetLane(kFold == Fold::Max ? hn::MaxOfLanes(Floats(), x)
                                        : hn::MinOfLanes(Floats(), x));
}

template <Fold kFold>
void fold_rows(const Folding& f) {
  for (size_t r = 0; r < f.repeats; ++r) {
    const float* in = f.in + r * f.repeat_stride;
    const Vector all =
        fold_row<kFold>(f.length, [&](Vector total, size_t i, size_t lanes) TERCEL_LAMBDA {
          return fold<kFold>(total, first_lanes(load(in + i, lanes), lanes, identity<kFold>()));
        });
    f.out[r] = fold_lanes<kFold>(all) * f.scale;
  }
}

FoldKernel columns(Fold fold) {
  return std::array{fold_columns<Fold::Sum>, fold_columns<Fold::Max>, fold_columns<Fold::Min>,
                    fold_columns<Fold::Product>}[static_cast<size_t>(fold)];
}

FoldKernel rows(Fold fold) {
  return std::array{fold_rows<Fold::Sum>, fold_rows<Fold::Max>, fold_rows<Fold::Min>,
                    fold_rows<Fold::Product>}[static_cast<size_t>(fold)];
}

void softmax_columns(const float* in, float* out, size_t length, size_t stride, size_t width) {
  for_each_vector(width, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const size_t end = i + length * stride;
    Vector largest = splat(-INFINITY);
    for (size_t at = i; at < end; at += stride) largest = hn::Max(largest, load(in + at, lanes));
    Vector total = splat(0);
    for (size_t at = i; at < end; at += stride) {
      const Vector weight = exp_of_negative(hn::Sub(load(in + at, lanes), largest));
      total = hn::Add(total, weight);
      store(weight, out + at, lanes);
    }
    const Vector inverse = hn::Div(splat(1), total);
    for (size_t at = i; at < end; at += stride)
      store(hn::Mul(load(out + at, lanes), inverse), out + at, lanes);
  });
}

// A few rows at a time are read from end to end, which the hardware can prefetch.
void weigh_rows(const float* x, const float* matrix, size_t depth, size_t stride, float* out,
                size_t count) {
  constexpr size_t kRows = 16;
  std::fill_n(out, count, 0.0F);
  for (size_t first = 0; first < depth; first += kRows) {
    accumulate_columns(
        count, std::min(kRows, depth - first), splat(0),
        [&](Vector total, size_t k, size_t i, size_t lanes) TERCEL_LAMBDA {
          return hn::MulAdd(splat(x[first + k]), load(matrix + (first + k) * stride + i, lanes),
                            total);
        },
        [&](Vector total, size_t i, size_t lanes)
            TERCEL_LAMBDA { store(hn::Add(total, load(out + i, lanes)), out + i, lanes); });
  }
}

void dot_rows(const float* x, const float* matrix, size_t depth, size_t stride, float* out,
              size_t count) {
  for (size_t row = 0; row < count; ++row, matrix += stride) {
    out[row] =
        sum_of(fold_row<Fold::Sum>(depth, [&](Vector total, size_t k, size_t lanes) TERCEL_LAMBDA {
          return hn::MulAdd(load(x + k, lanes), load(matrix + k, lanes), total);
        }));
  }
}

}  // namespace

constexpr FoldKernels kFoldKernels{columns, rows, softmax_columns, weigh_rows, dot_rows};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

const FoldKernels& fold_kernels(Target target) { return *TERCEL_FOR_TARGET(target, kFoldKernels); }

}  // namespace tercel::cpu
#endif
