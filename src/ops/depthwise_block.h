#pragma once

#include <cstddef>

#include "ir/graph.h"

namespace tercel::ops {

/// A DepthwiseBlock is up to three convolutions in a row. After `x` come the weight, the bias and
/// the scale of each, and then the last one's residual.
struct DepthwiseBlock {
  enum Stage : size_t { kExpand, kDepthwise, kProject };
  static constexpr size_t kResidual = 10;

  static constexpr size_t weight_of(size_t stage) { return 1 + 3 * stage; }
  static size_t stages(const Node& block) { return block.input(weight_of(kProject)) ? 3 : 2; }

  /// The FusedConv of one stage, outside any graph, with `x` as its input.
  static Node stage(const Node& block, size_t stage, Value* x);
  /// The inverse: gives `block` the operands and the attributes of a FusedConv.
  static void set_stage(Node& block, size_t stage, const Node& convolution);
};

}  // namespace tercel::ops
