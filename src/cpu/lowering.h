// A lowering turns a node into calls of kernels. Each file lists its own at its end.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernels/instruction_sets.h"
#include "cpu/weight_memory.h"
#include "ir/graph.h"
#include "ir/operator.h"
#include "runtime/backend.h"

namespace tercel::cpu {

struct Context {
  const InstructionSet& set;
  size_t threads;
  WeightMemory& weights;
};

/// The first lowering that accepts a node has it.
struct Lowering {
  bool (*accepts)(const Node&, const Context&);
  Kernel (*compile)(const Node&, const Context&);
  /// Without this, it sees only nodes whose first output is float32.
  bool any_type = false;
};

std::vector<Lowering> attention_lowerings();
std::vector<Lowering> convolution_lowerings();
std::vector<Lowering> depthwise_block_lowerings();
std::vector<Lowering> elementwise_lowerings();
std::vector<Lowering> linear_lowerings();
std::vector<Lowering> matmul_lowerings();
std::vector<Lowering> movement_lowerings();
std::vector<Lowering> pool_lowerings();
std::vector<Lowering> recurrent_lowerings();
std::vector<Lowering> reduce_lowerings();
std::vector<Lowering> resize_lowerings();
std::vector<Lowering> row_lowerings();
std::vector<Lowering> selection_lowerings();

}  // namespace tercel::cpu
