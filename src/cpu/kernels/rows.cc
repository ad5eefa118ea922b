#include "cpu/kernels/rows.h"

#include <cmath>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/rows.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/contrib/math/math-inl.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// A polynomial is one long chain of dependent steps. The pipes fill only if several interleave.
constexpr size_t kChains = 4;

template <Vector (*kFunction)(Vector)>
void map(const float* in, float* out, size_t rows, size_t columns, size_t stride) {
  for (; rows > 0; --rows, in += stride, out += stride) {
    size_t done = 0;
    for (; done + kChains * kLanes <= columns; done += kChains * kLanes) {
      Vector x[kChains];
      TERCEL_UNROLL
      for (size_t v = 0; v < kChains; ++v) x[v] = kFunction(load(in + done + v * kLanes));
      TERCEL_UNROLL
      for (size_t v = 0; v < kChains; ++v) store(x[v], out + done + v * kLanes);
    }
    for_each_vector(columns - done, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
      store(kFunction(load(in + done + i, lanes)), out + done + i, lanes);
    });
  }
}

// For the functions whose argument reduction the C library does best.
template <float (*kFunction)(float)>
void map_each(const float* in, float* out, size_t rows, size_t columns, size_t stride) {
  for (; rows > 0; --rows, in += stride, out += stride)
    std::transform(in, in + columns, out, kFunction);
}

HWY_INLINE Vector absolute(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector negative(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector cube(Vector x) { return hn::Mul(hn::Mul(x, x), x); }
HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector reciprocal(Vector x) { return hn::Div(splat(1), x); }
HWY_INLINE Vector rounded_down(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector rounded_up(Vector x) { return hn::Ceil(x); }

HWY_INLINE Vector sign(Vector x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0)), hn::CopySign(splat(1), x), x);
}

// The whole power is taken off in two parts of ln 2, and applied in two so that neither overflows.
HWY_INLINE Vector exponential(Vector x) {
  x = at_most(at_least(x, splat(-88)), splat(89));
  const Vector whole = hn::Round(hn::Mul(x, splat(1.44269504F)));
  const Vector rest =
      hn::MulAdd(whole, splat(2.12194440e-4F), hn::NegMulAdd(whole, splat(0.693359375F), x));
  const Vector part = at_most(whole, splat(64));
  return hn::Mul(hn::Mul(exp2_in_range(hn::Mul(rest, splat(1.44269504F))), exp2_in_range(part)),
                 exp2_in_range(hn::Sub(whole, part)));
}

// Highway's logarithm is defined only for finite positive numbers.
HWY_INLINE Vector logarithm(Vector x) {
  const auto ordinary = hn::And(hn::Gt(x, splat(0)), hn::Lt(x, splat(INFINITY)));
  return hn::IfThenElse(ordinary, hn::Log(Floats(), x),
                        hn::IfThenElse(hn::Eq(x, splat(0)), splat(-INFINITY), hn::Sqrt(x)));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(relu(x), hn::Log1p(Floats(), exponential(hn::Neg(hn::Abs(x)))));
}

// Fits of erf(x) / x below 0.9, and of log2 erfc(x) from there to 4, where erf rounds to 1.
HWY_INLINE Vector error_function(Vector x) {
  const Vector t = at_most(hn::Abs(x), splat(4));
  const Vector near = polynomial(hn::Mul(x, x), 1.12837911F, -0.376125544F, 0.11282409F,
                                 -0.0267873947F, 0.00502327224F, -0.000614398741F);
  const Vector tail =
      exp2_in_range(polynomial(t, -0.000644537155F, -1.62526226F, -0.92224735F, -0.147088915F,
                               0.0305721853F, -0.00398355862F, 0.000237745262F));
  return hn::IfThenElse(hn::Lt(t, splat(0.9F)), hn::Mul(x, near),
                        hn::CopySign(hn::Sub(splat(1), tail), x));
}

UnaryKernel unary(std::string_view op) {
  if (op == "Abs") return map<absolute>;
  if (op == "Ceil") return map<rounded_up>;
  if (op == "Cos") return map_each<cosf>;
  if (op == "Cube") return map<cube>;
  if (op == "Erf") return map<error_function>;
  if (op == "Exp") return map<exponential>;
  if (op == "Floor") return map<rounded_down>;
  if (op == "HardSwish") return map<hard_swish>;
  if (op == "Log") return map<logarithm>;
  if (op == "Neg") return map<negative>;
  if (op == "Reciprocal") return map<reciprocal>;
  if (op == "Round") return map_each<nearbyintf>;
  if (op == "Sign") return map<sign>;
  if (op == "Sin") return map_each<sinf>;
  if (op == "Softplus") return map<softplus>;
  if (op == "Sqrt") return map<square_root>;
  if (op == "Gelu") return map<gelu>;
  if (op == "GeluTanh") return map<gelu_tanh>;
  if (op == "Relu") return map<relu>;
  if (op == "Sigmoid") return map<sigmoid>;
  if (op == "Silu") return map<silu>;
  if (op == "Tanh") return map<hyperbolic_tangent>;
  return nullptr;
}

HWY_INLINE Vector add(Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector subtract(Vector a, Vector b) { return hn::Sub(a, b); }
HWY_INLINE Vector multiply(Vector a, Vector b) { return hn::Mul(a, b); }
HWY_INLINE Vector divide(Vector a, Vector b) { return hn::Div(a, b); }
HWY_INLINE Vector sloped(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x);
}

template <Vector (*kFunction)(Vector, Vector)>
void combine(const float* a, const float* b, float* out, size_t count) {
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    store(kFunction(load(a + i, lanes), load(b + i, lanes)), out + i, lanes);
  });
}

BinaryKernel binary(std::string_view op) {
  if (op == "Add") return combine<add>;
  if (op == "Div") return combine<divide>;
  if (op == "Max") return combine<maximum>;
  if (op == "Min") return combine<minimum>;
  if (op == "Mul") return combine<multiply>;
  if (op == "PRelu") return combine<sloped>;
  if (op == "Sub") return combine<subtract>;
  return nullptr;
}

HWY_INLINE Vector clip(Vector x, Vector lower, Vector upper) {
  return at_most(at_least(x, lower), upper);
}
HWY_INLINE Vector hard_sigmoid(Vector x, Vector alpha, Vector beta) {
  return clip(hn::MulAdd(x, alpha, beta), splat(0), splat(1));
}
HWY_INLINE Vector leaky_relu(Vector x, Vector alpha, Vector) { return sloped(x, alpha); }

template <Vector (*kFunction)(Vector, Vector, Vector)>
void map_with(const float* in, float first, float second, float* out, size_t count) {
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    store(kFunction(load(in + i, lanes), splat(first), splat(second)), out + i, lanes);
  });
}

ParametricKernel parametric(std::string_view op) {
  if (op == "Clip") return map_with<clip>;
  if (op == "HardSigmoid") return map_with<hard_sigmoid>;
  if (op == "LeakyRelu") return map_with<leaky_relu>;
  return nullptr;
}

// Each lane sums its own elements in order, so masked padding at the end changes no bit.
void softmax(const float* in, float scale, const float* bias, float* out, size_t count) {
  const Vector nothing = splat(-INFINITY);
  const auto score = [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const Vector scaled = hn::Mul(load(in + i, lanes), splat(scale));
    return first_lanes(bias ? hn::Add(scaled, load(bias + i, lanes)) : scaled, lanes, nothing);
  };
  Vector largest = nothing;
  for_each_vector(count, [&](size_t i, size_t lanes)
                             TERCEL_LAMBDA { largest = hn::Max(largest, score(i, lanes)); });
  largest = hn::MaxOfLanes(Floats(), largest);
  Vector total = splat(0);
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const Vector weight = exp_of_negative(hn::Sub(score(i, lanes), largest));
    total = hn::Add(total, weight);
    store(weight, out + i, lanes);
  });
  const Vector inverse = splat(1 / sum_of(total));
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    store(hn::Mul(load(out + i, lanes), inverse), out + i, lanes);
  });
}

// The variance is summed around the mean, which stays accurate where the mean dwarfs the spread.
void layer_norm(const float* in, const float* residual, const float* scale, const float* bias,
                float epsilon, bool centred, float* out, size_t count) {
  const auto element = [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    return residual ? hn::Add(load(in + i, lanes), load(residual + i, lanes)) : load(in + i, lanes);
  };
  Vector total = splat(0);
  for_each_vector(centred ? count : 0, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    total = hn::Add(total, element(i, lanes));
  });
  const Vector mean = splat(sum_of(total) / count);
  Vector squares = splat(0);
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const Vector deviation = first_lanes(hn::Sub(element(i, lanes), mean), lanes, splat(0));
    squares = hn::Add(squares, hn::Mul(deviation, deviation));
  });
  const Vector inverse = splat(1 / std::sqrt(sum_of(squares) / count + epsilon));
  for_each_vector(count, [&](size_t i, size_t lanes) TERCEL_LAMBDA {
    const Vector normal = hn::Mul(hn::Sub(element(i, lanes), mean), inverse);
    store(hn::MulAdd(normal, scale ? load(scale + i, lanes) : splat(1),
                     bias ? load(bias + i, lanes) : splat(0)),
          out + i, lanes);
  });
}

float multiply_add_in_registers(size_t operations) {
  // Enough independent sums to cover the latency of every pipe.
  constexpr size_t kSums = HWY_ARCH_X86 ? 12 : 24;
  Vector sums[kSums];
  TERCEL_UNROLL
  for (size_t i = 0; i < kSums; ++i) sums[i] = splat(static_cast<float>(i));
  for (size_t done = 0; done < operations; done += 2 * kSums * kLanes) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = hn::MulAdd(sum, splat(0.999F), splat(0.001F));
  }
  TERCEL_UNROLL
  for (size_t i = 1; i < kSums; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  return sum_of(sums[0]);
}

}  // namespace

constexpr RowKernels kRowKernels{unary,   parametric, binary,
                                 softmax, layer_norm, multiply_add_in_registers};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

const RowKernels& row_kernels(Target target) { return *TERCEL_FOR_TARGET(target, kRowKernels); }

}  // namespace tercel::cpu
#endif
