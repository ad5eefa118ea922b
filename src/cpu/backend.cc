#include "cpu/backend.h"

#include <algorithm>

#include "cpu/lowering.h"

namespace tercel::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const InstructionSet& set, size_t threads) : context_{set, threads, weights_} {
    for (const auto list :
         {attention_lowerings, convolution_lowerings, depthwise_block_lowerings,
          elementwise_lowerings, linear_lowerings, matmul_lowerings, movement_lowerings,
          pool_lowerings, recurrent_lowerings, reduce_lowerings, resize_lowerings, row_lowerings,
          selection_lowerings}) {
      std::ranges::copy(list(), std::back_inserter(lowerings_));
    }
  }

  bool supports(const Node& node) const override { return find(node) != nullptr; }
  Kernel compile(const Node& node) const override { return find(node)->compile(node, context_); }

 private:
  const Lowering* find(const Node& node) const {
    const bool float32 = node.outputs[0]->type == ElementType::Float32;
    const auto found = std::ranges::find_if(lowerings_, [&](const Lowering& l) {
      return (float32 || l.any_type) && l.accepts(node, context_);
    });
    return found == lowerings_.end() ? nullptr : &*found;
  }

  WeightMemory weights_;
  Context context_;
  std::vector<Lowering> lowerings_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const InstructionSet& set, size_t threads) {
  return std::make_unique<CpuBackend>(set, threads);
}

}  // namespace tercel::cpu
