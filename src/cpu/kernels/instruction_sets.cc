#include "cpu/kernels/instruction_sets.h"

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "cpu/kernels/convolution.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/resample.h"
#include "cpu/kernels/selection.h"

namespace tercel::cpu {
namespace {

InstructionSet plain(std::string_view name, Target target) {
  return {name,
          &float32_format(target),
          &float32_format(target),
          &convolution_kernels(target),
          &row_kernels(target),
          &fold_kernels(target),
          &resample_kernels(target),
          copy_kernel(target),
          &selection_kernels(target)};
}

std::vector<InstructionSet> detect() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  // Each test covers the extensions that Highway lets the compiler use for that target.
  const bool sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
                    __builtin_cpu_supports("aes");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    sets.push_back(plain("avx512", Target::Avx512));
  }
  if (avx2) {
    // Pairing pays where adds have pipes of their own, as on Zen 3, the first AMD with VPCLMULQDQ.
    const bool pairs_pay = __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");
    InstructionSet paired = plain("avx2-paired", Target::Avx2);
    paired.weights = &paired_float32_format();
    sets.push_back(plain("avx2", Target::Avx2));
    sets.insert(pairs_pay ? sets.end() - 1 : sets.end(), paired);
  }
  if (sse4) sets.push_back(plain("sse4", Target::Sse4));
  sets.push_back(plain("baseline", Target::Baseline));
#else
  sets.push_back(plain("neon", Target::Baseline));
#endif
  return sets;
}

}  // namespace

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> sets = detect();
  return sets;
}

const InstructionSet& chosen_instruction_set() {
  const char* wanted = std::getenv("TERCEL_ISA");
  std::string names;
  for (const InstructionSet& set : instruction_sets()) {
    if (wanted == nullptr || *wanted == '\0' || set.name == wanted) return set;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", set.name);
  }
  fail(ErrorCode::InvalidArgument, "TERCEL_ISA is '{}', but this CPU has only: {}", wanted, names);
}

}  // namespace tercel::cpu
