// Runs a list of element-wise steps in one pass over memory.
//
// The output is cut into runs that fit in L1, and each step does a whole run. An input that
// broadcasts is first written out as a run of its own, which stays while it is the same: so a
// scalar, or one value for each of three channels, costs no more than any other operand.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "cpu/kernels/copy.h"
#include "cpu/kernels/steps.h"

namespace tercel::cpu {

class Chain {
 public:
  static constexpr size_t kMaxInputs = 8;
  static constexpr size_t kMaxSteps = 32;

  struct Step {
    StepKernel kernel;
    /// The inputs are numbered first, and then the steps' results.
    std::vector<size_t> operands;
  };

  /// `element_bytes` has an entry for each input and step. The last step gives the output.
  Chain(CopyKernel copy, std::vector<Step> steps, std::vector<size_t> element_bytes);

  size_t scratch_bytes(size_t threads) const;
  /// `loops` go through the dense output, with the inputs' strides in bytes.
  void run(Loops<kMaxInputs> loops, const std::array<const std::byte*, kMaxInputs>& inputs,
           std::byte* out, size_t threads, std::byte* scratch) const;

 private:
  using Values = std::array<const void*, kMaxInputs + kMaxSteps>;

  void run_steps(Values& values, std::byte* out, size_t count, std::byte* buffers) const;

  CopyKernel copy_;
  std::vector<Step> steps_;
  std::vector<size_t> element_bytes_;
  size_t inputs_;
  // Where each value's run lies in a thread's scratch memory.
  std::vector<size_t> offsets_;
  size_t seat_bytes_ = 0;
};

}  // namespace tercel::cpu
