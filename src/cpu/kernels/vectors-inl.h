// Vector helpers and functions of floats, for each Highway target.
#if defined(TERCEL_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_VECTORS_INL_H
#undef TERCEL_VECTORS_INL_H
#else
#define TERCEL_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE float sum_of(Vector value) { return hn::GetLane(hn::SumOfLanes(Floats(), value)); }

/// The first `count` elements, then zeros. Nothing past them is read.
HWY_INLINE Vector load(const float* from, size_t count) {
  if (count == kLanes || kLanes == 1) return load(from);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#else
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(float));
  return load(lanes);
#endif
}

/// Stores the first `count` lanes. Nothing past them is touched.
HWY_INLINE void store(Vector value, float* to, size_t count) {
  if (count == kLanes) return store(value, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#else
  // AVX2's masked store is microcoded on AMD, and slower than this.
  float lanes[kLanes];
  store(value, lanes);
  TERCEL_UNROLL
  for (size_t i = 0; i + 1 < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
#endif
}

/// Starts taking a cache line over for writing, from memory or from the core that last used it.
HWY_INLINE void prefetch_to_write(const float* line) {
#if HWY_ARCH_X86
  asm volatile("prefetchw %a0" : : "p"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// `value` in the first `count` lanes, and `other` in the rest.
HWY_INLINE Vector first_lanes(Vector value, size_t count, Vector other) {
  return count == kLanes ? value : hn::IfThenElse(hn::FirstN(Floats(), count), value, other);
}

/// Calls `body(index, lanes)` for each vector of a row. `lanes` is the constant kLanes in the loop.
template <class Body>
HWY_INLINE void for_each_vector(size_t count, const Body& body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, kLanes);
  if (i < count) body(i, count - i);
}
#define TERCEL_LAMBDA __attribute__((always_inline)) HWY_ATTR

/// For each vector of `width` columns: folds `step(total, k, index, lanes)` over k < length, and
/// calls `finish(total, index, lanes)`. Four vectors go at once, to hide the latency of a step.
template <class Step, class Finish>
HWY_INLINE void accumulate_columns(size_t width, size_t length, Vector initial, const Step& step,
                                   const Finish& finish) {
  size_t done = 0;
  for (; done + 4 * kLanes <= width; done += 4 * kLanes) {
    Vector totals[4] = {initial, initial, initial, initial};
    for (size_t k = 0; k < length; ++k) {
      TERCEL_UNROLL
      for (size_t v = 0; v < 4; ++v) totals[v] = step(totals[v], k, done + v * kLanes, kLanes);
    }
    TERCEL_UNROLL
    for (size_t v = 0; v < 4; ++v) finish(totals[v], done + v * kLanes, kLanes);
  }
  for_each_vector(width - done, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    Vector total = initial;
    for (size_t k = 0; k < length; ++k) total = step(total, k, done + i, lanes);
    finish(total, done + i, lanes);
  });
}

#if HWY_TARGET != HWY_SCALAR
/// Transposes four rows of four floats, which begin at `from(i)`, to the rows at `to(i)`.
template <class From, class To>
HWY_INLINE void transpose_square(const From& from, const To& to) {
  const hn::FixedTag<float, 4> four;
  const auto row = [&](size_t i) TERCEL_LAMBDA { return hn::LoadU(four, from(i)); };
  const auto low02 = hn::InterleaveLower(four, row(0), row(2));
  const auto low13 = hn::InterleaveLower(four, row(1), row(3));
  const auto high02 = hn::InterleaveUpper(four, row(0), row(2));
  const auto high13 = hn::InterleaveUpper(four, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(four, low02, low13), four, to(0));
  hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, to(1));
  hn::StoreU(hn::InterleaveLower(four, high02, high13), four, to(2));
  hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, to(3));
}
#endif

// These keep a NaN in `x`. On x86, max and min give their second operand if either is NaN.
HWY_INLINE Vector at_least(Vector x, Vector bound) {
  return HWY_ARCH_X86 && kLanes > 1 ? hn::Max(bound, x)
                                    : hn::IfThenElse(hn::Lt(x, bound), bound, x);
}
HWY_INLINE Vector at_most(Vector x, Vector bound) {
  return HWY_ARCH_X86 && kLanes > 1 ? hn::Min(bound, x)
                                    : hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

/// These give NaN if either operand is NaN.
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_least(b, a));
}
HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_most(b, a));
}

/// The polynomial with the given coefficients, the constant one first.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// 2^x for x in [-127, 128], within 2e-7 relative. The ends give 0 and infinity.
HWY_INLINE Vector exp2_in_range(Vector x) {
  // Adding 1.5 * 2^23 leaves the nearest integer, with the exponent's bias, in the low bits.
  const Vector magic = splat(0x1.8p23F + 127);
  const Vector shifted = hn::Add(x, magic);
  const Vector fraction = hn::Sub(x, hn::Sub(shifted, magic));
  const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::Mul(polynomial(fraction, 1.0F, 0.693147004F, 0.240222424F, 0.0555073358F,
                            0.00967151765F, 0.00132647424F),
                 hn::BitCast(Floats(), power));
}

/// e^x for x <= 0.
HWY_INLINE Vector exp_of_negative(Vector x) {
  return exp2_in_range(at_least(hn::Mul(x, splat(1.44269504F)), splat(-127)));
}

HWY_INLINE Vector relu(Vector x) { return at_least(x, splat(0)); }

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), small, splat(1)), hn::Add(small, splat(1)));
}

HWY_INLINE Vector silu(Vector x) { return hn::Mul(x, sigmoid(x)); }

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector magnitude = hn::Abs(x);
  const Vector small = exp_of_negative(hn::Mul(magnitude, splat(-2)));
  const Vector far = hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small));
  // Near zero that difference cancels, and the Taylor series takes over.
  const Vector series =
      polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return hn::IfThenElse(hn::Lt(magnitude, splat(0.3F)), hn::Mul(x, series), hn::CopySign(far, x));
}

/// relu(x) - |x| * Q(|x|), where Q is the normal tail probability. The polynomial is a minimax fit
/// of log2 Q that keeps the result within 4e-7, and reaches -127 where |x| is capped.
HWY_INLINE Vector gelu(Vector x) {
  const Vector t = at_most(hn::Abs(x), splat(12.98F));
  const Vector log_tail = polynomial(t, -1.0F, -1.15112185F, -0.459041506F, -0.053027682F,
                                     0.0078235222F, -0.000689349719F, 2.38629473e-05F);
  return hn::NegMulAdd(t, exp2_in_range(log_tail), relu(x));
}

HWY_INLINE Vector gelu_tanh(Vector x) {
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 0.0713548163F))));
}

/// x / 6 + 0.5 is written so that it is exactly 0 at -3 and exactly 1 at 3.
HWY_INLINE Vector hard_swish(Vector x) {
  return hn::Mul(x, at_most(relu(hn::Mul(hn::Add(x, splat(3)), splat(1.0F / 6))), splat(1)));
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
