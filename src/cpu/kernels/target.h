#pragma once

#include <cstdint>

namespace tercel::cpu {

/// The Highway targets that the kernels are compiled for. On AArch64 the baseline is NEON.
enum class Target : uint8_t { Avx512, Avx2, Sse4, Baseline };

}  // namespace tercel::cpu
