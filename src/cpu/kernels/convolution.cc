#include "cpu/kernels/convolution.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/convolution.cc"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

// The epilogue after the bias, and before the function.
HWY_INLINE void finish(Vector sum, const float* residual, Vector lower, Vector upper, float* out,
                       size_t at, size_t lanes) {
  if (residual) sum = hn::Add(sum, load(residual + at, lanes));
  store(at_most(at_least(sum, lower), upper), out + at, lanes);
}

// Each weight is loaded once for all the pixels. `lanes` is less than kLanes only in a last vector.
template <size_t kPixels, size_t kVectors>
HWY_INLINE void sum_block(const TapRun& run, size_t pixel, size_t channel, size_t lanes) {
  Vector sums[kPixels][kVectors];
  TERCEL_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    const Vector bias =
        run.epilogue.bias ? load(run.epilogue.bias + channel + v * kLanes, lanes) : splat(0);
    TERCEL_UNROLL
    for (size_t p = 0; p < kPixels; ++p) sums[p][v] = bias;
  }
  const size_t step = run.input_step;
  const size_t start = pixel * step + channel;
  for (const Tap& tap : run.taps) {
    TERCEL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const Vector weight = load(tap.weights + channel + v * kLanes, lanes);
      TERCEL_UNROLL
      for (size_t p = 0; p < kPixels; ++p) {
        sums[p][v] =
            hn::MulAdd(load(tap.input + start + p * step + v * kLanes, lanes), weight, sums[p][v]);
      }
    }
  }
  const Vector lower = splat(run.epilogue.lower);
  const Vector upper = splat(run.epilogue.upper);
  const float* residual = run.epilogue.residual;
  float* out = run.out;
  const size_t out_step = run.out_step;
  TERCEL_UNROLL
  for (size_t p = 0; p < kPixels; ++p) {
    TERCEL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      finish(sums[p][v], residual, lower, upper, out, (pixel + p) * out_step + channel + v * kLanes,
             lanes);
    }
  }
}

template <size_t kPixels, size_t kVectors>
HWY_NOINLINE size_t sum_pixels(const TapRun& run, size_t pixel) {
  for (; pixel + kPixels <= run.pixels; pixel += kPixels) {
    size_t c = 0;
    for (; c + kVectors * kLanes <= run.channels; c += kVectors * kLanes)
      sum_block<kPixels, kVectors>(run, pixel, c, kLanes);
    for (; c + kLanes <= run.channels; c += kLanes) sum_block<kPixels, 1>(run, pixel, c, kLanes);
    if (c < run.channels) sum_block<kPixels, 1>(run, pixel, c, run.channels - c);
  }
  return pixel;
}

// Each shape keeps eight sums going, which covers the latency of two pipes.
void sum_taps(const TapRun& run) {
  sum_pixels<1, 8>(run, sum_pixels<2, 4>(run, sum_pixels<4, 2>(run, 0)));
  if (run.epilogue.function)
    run.epilogue.function(run.out, run.out, run.pixels, run.channels, run.out_step);
}

// Interpolates at 0, 1, -1 and infinity.
struct Two {
  static constexpr size_t kTile = 2;
  static constexpr double kFilter[]{1, 0, 0, 0.5, 0.5, 0.5, 0.5, -0.5, 0.5, 0, 0, 1};

  static HWY_INLINE void input(const Vector* d, Vector* r) {
    r[0] = hn::Sub(d[0], d[2]);
    r[1] = hn::Add(d[1], d[2]);
    r[2] = hn::Sub(d[2], d[1]);
    r[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void output(const Vector* m, Vector* y) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// Interpolates at 0, a, -a, b, -b and infinity. The usual a = 1 and b = 2 cost no less with
// multiply-adds, and round worse. These, and their powers below, are exact in float32.
struct Four {
  static constexpr size_t kTile = 4;
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kA2 = kA * kA;
  static constexpr double kB2 = kB * kB;
  static constexpr double kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr double kAtB = 1 / (2 * kB2 * (kB2 - kA2));
  static constexpr double kFilter[]{1 / (kA2 * kB2),
                                    0,
                                    0,  //
                                    kAtA,
                                    kAtA* kA,
                                    kAtA* kA2,  //
                                    kAtA,
                                    -kAtA* kA,
                                    kAtA* kA2,  //
                                    kAtB,
                                    kAtB* kB,
                                    kAtB* kB2,  //
                                    kAtB,
                                    -kAtB* kB,
                                    kAtB* kB2,  //
                                    0,
                                    0,
                                    1};

  static HWY_INLINE Vector plus(Vector x, double factor, Vector y) {
    return hn::MulAdd(splat(static_cast<float>(factor)), y, x);
  }
  static HWY_INLINE Vector minus(Vector x, double factor, Vector y) {
    return hn::NegMulAdd(splat(static_cast<float>(factor)), y, x);
  }

  static HWY_INLINE void input(const Vector* d, Vector* r) {
    const Vector even_a = minus(d[4], kB2, d[2]);
    const Vector odd_a = minus(d[3], kB2, d[1]);
    const Vector even_b = minus(d[4], kA2, d[2]);
    const Vector odd_b = minus(d[3], kA2, d[1]);
    r[0] = minus(even_a, kA2, minus(d[2], kB2, d[0]));
    r[1] = plus(even_a, kA, odd_a);
    r[2] = minus(even_a, kA, odd_a);
    r[3] = plus(even_b, kB, odd_b);
    r[4] = minus(even_b, kB, odd_b);
    r[5] = minus(minus(d[5], kB2, d[3]), kA2, odd_a);
  }
  static HWY_INLINE void output(const Vector* m, Vector* y) {
    const Vector even_a = hn::Add(m[1], m[2]);
    const Vector odd_a = hn::Mul(hn::Sub(m[1], m[2]), splat(kA));
    const Vector even_b = hn::Add(m[3], m[4]);
    const Vector odd_b = hn::Mul(hn::Sub(m[3], m[4]), splat(kB));
    y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
    y[1] = hn::Add(odd_a, odd_b);
    y[2] = plus(hn::Mul(even_a, splat(kA2)), kB2, even_b);
    y[3] = plus(plus(m[5], kA2, odd_a), kB2, odd_b);
  }
};

template <class F>
void transform_input(const float* const* pixels, size_t channels, float* factors, size_t stride) {
  constexpr size_t kSide = F::kTile + 2;
  for_each_vector(channels, [&](size_t c, size_t lanes) TERCEL_LAMBDA {
    Vector half[kSide][kSide];
    Vector line[kSide];
    for (size_t y = 0; y < kSide; ++y) {
      TERCEL_UNROLL
      for (size_t x = 0; x < kSide; ++x) line[x] = load(pixels[y * kSide + x] + c, lanes);
      F::input(line, half[y]);
      // The pixels that only the next tile reads.
      TERCEL_UNROLL
      for (size_t x = 2; x < kSide; ++x)
        __builtin_prefetch(pixels[y * kSide + x] + F::kTile * channels + c);
    }
    for (size_t x = 0; x < kSide; ++x) {
      Vector result[kSide];
      TERCEL_UNROLL
      for (size_t y = 0; y < kSide; ++y) line[y] = half[y][x];
      F::input(line, result);
      // The factors' rows are padded to whole vectors.
      TERCEL_UNROLL
      for (size_t y = 0; y < kSide; ++y) store(result[y], factors + (y * kSide + x) * stride + c);
    }
  });
}

template <class F>
void transform_output(const float* products, size_t stride, size_t channels, size_t rows,
                      size_t columns, size_t row_step, size_t column_step, float* out,
                      const Epilogue& epilogue) {
  constexpr size_t kSide = F::kTile + 2;
  const Vector lower = splat(epilogue.lower);
  const Vector upper = splat(epilogue.upper);
  const float* residual = epilogue.residual;
  for_each_vector(channels, [&](size_t c, size_t lanes) TERCEL_LAMBDA {
    Vector half[kSide][F::kTile];
    Vector line[kSide];
    for (size_t x = 0; x < kSide; ++x) {
      TERCEL_UNROLL
      for (size_t y = 0; y < kSide; ++y)
        line[y] = load(products + (y * kSide + x) * stride + c, lanes);
      F::output(line, half[x]);
    }
    const Vector bias = epilogue.bias ? load(epilogue.bias + c, lanes) : splat(0);
    for (size_t y = 0; y < rows; ++y) {
      Vector result[F::kTile];
      TERCEL_UNROLL
      for (size_t x = 0; x < kSide; ++x) line[x] = half[x][y];
      F::output(line, result);
      TERCEL_UNROLL
      for (size_t x = 0; x < F::kTile; ++x) {
        prefetch_to_write(out + y * row_step + (x + F::kTile) * column_step + c);
        if (x < columns)
          finish(hn::Add(result[x], bias), residual, lower, upper, out,
                 y * row_step + x * column_step + c, lanes);
      }
    }
  });
  for (size_t y = 0; epilogue.function && y < rows; ++y) {
    epilogue.function(out + y * row_step, out + y * row_step, columns, channels, column_step);
  }
}

template <class F>
constexpr WinogradTransform kTransform{F::kTile, F::kFilter, transform_input<F>,
                                       transform_output<F>};

}  // namespace

constexpr ConvolutionKernels kConvolutionKernels{sum_taps, kTransform<Two>, kTransform<Four>};

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::cpu {

const ConvolutionKernels& convolution_kernels(Target target) {
  return *TERCEL_FOR_TARGET(target, kConvolutionKernels);
}

}  // namespace tercel::cpu
#endif
