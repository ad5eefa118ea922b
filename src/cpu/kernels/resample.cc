#include "cpu/kernels/resample.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/resample.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// Adding to minus zero changes no number.
constexpr float kNothing = -0.0F;

// kTaps is 0 for any number.
template <size_t kTaps>
void blend_rows(const Taps& taps, const float* in, size_t width, size_t first, size_t count,
                float* out, size_t out_stride) {
  const size_t length = kTaps == 0 ? taps.count : kTaps;
  const int64_t* __restrict indices = taps.indices.data() + first * length;
  const float* __restrict weights = taps.weights.data() + first * length;
  for (; count > 0; --count, indices += length, weights += length, out += out_stride) {
    accumulate_columns(
        width, length, splat(kNothing),
        [&](Vector total, size_t k, size_t i, size_t lanes) TERCEL_LAMBDA {
          const Vector x = load(in + indices[k] * width + i, lanes);
          return kTaps == 1 ? x : hn::MulAdd(splat(weights[k]), x, total);
        },
        [&](Vector total, size_t i, size_t lanes) TERCEL_LAMBDA { store(total, out + i, lanes); });
  }
}

void rows(const Taps& taps, const float* in, size_t width, size_t first, size_t count, float* out,
          size_t out_stride) {
  const auto kernel = taps.count == 1   ? blend_rows<1>
                      : taps.count == 2 ? blend_rows<2>
                                        : blend_rows<0>;
  kernel(taps, in, width, first, count, out, out_stride);
}

void narrow_rows(const LaneTaps& taps, const float* in, float* out) {
  const size_t count = taps.count;
  const int32_t* window = taps.windows.data();
  const int32_t* indices = taps.indices.data();
  const float* weights = taps.weights.data();
  for_each_vector(taps.outputs, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    Vector total = splat(kNothing);
    for (size_t k = 0; k < count; ++k, ++window, indices += kLanes, weights += kLanes) {
      const auto at = hn::LoadU(hn::RebindToSigned<Floats>(), indices);
      const Vector x =
          *window < 0 ? hn::GatherIndex(Floats(), in, at)
                      : hn::TableLookupLanes(load(in + *window), hn::IndicesFromVec(Floats(), at));
      total = count == 1 ? x : hn::MulAdd(load(weights), x, total);
    }
    store(total, out + i, lanes);
  });
}

}  // namespace

constexpr ResampleKernels kResampleKernels{kLanes, rows, narrow_rows};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

LaneTaps::LaneTaps(const Taps& taps, size_t length, size_t width, size_t lanes)
    : count(taps.count), outputs(taps.indices.size() / count * width) {
  const auto span = static_cast<int32_t>(lanes);
  const int32_t last_window = static_cast<int32_t>(length * width) - span;
  for (size_t first = 0; first < outputs; first += lanes) {
    for (size_t k = 0; k < count; ++k) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t output = std::min(first + lane, outputs - 1);
        const size_t tap = output / width * count + k;
        indices.push_back(static_cast<int32_t>(taps.indices[tap] * width + output % width));
        weights.push_back(taps.weights[tap]);
      }
      const auto added = indices.end() - span;
      const auto [least, most] = std::minmax_element(added, indices.end());
      const int32_t window = std::min(*least, last_window);
      windows.push_back(window >= 0 && *most - window < span ? window : -1);
      if (windows.back() > 0) std::for_each(added, indices.end(), [&](int32_t& i) { i -= window; });
    }
  }
}

const ResampleKernels& resample_kernels(Target target) {
  return *TERCEL_FOR_TARGET(target, kResampleKernels);
}

}  // namespace tercel::cpu
#endif
