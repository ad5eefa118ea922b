// What each file of SIMD code includes before Highway. Such a file is compiled once per target.
#pragma once

#include <array>

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR | TERCEL_BASELINES))
#include <hwy/base.h>
#if HWY_MAJOR > 1 || HWY_MINOR > 0 || HWY_PATCH > 3
#define TERCEL_BASELINES (HWY_SSE2 | HWY_NEON_WITHOUT_AES)
#else
#define TERCEL_BASELINES HWY_NEON
#endif

#define TERCEL_UNROLL _Pragma("GCC unroll 24")

/// The address of the version of `function` for a Target.
#define TERCEL_FOR_TARGET(target, function)                                            \
  (std::array<decltype(&HWY_STATIC_DISPATCH(function)), 4>{                            \
      HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), \
      &HWY_STATIC_DISPATCH(function)}[static_cast<size_t>(target)])
