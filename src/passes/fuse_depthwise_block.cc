#include <algorithm>

#include "ops/depthwise_block.h"
#include "passes/fusions.h"

namespace tercel::passes {
namespace {

using Block = ops::DepthwiseBlock;

bool is_pointwise(const Node& conv) {
  const Dims& weight = conv.input(1)->shape;
  const Integers& strides = conv.attributes.integers("strides");
  const Dims& pads = conv.attributes.dims("pads");
  return weight.size() == 4 && weight[2] == 1 && weight[3] == 1 &&
         !conv.attributes.flag("transposed") && conv.attributes.integer("groups") == 1 &&
         std::ranges::count(strides, 1) == std::ssize(strides) && pads == Dims(pads.size());
}

bool is_depthwise(const Node& conv) {
  const Dims& weight = conv.input(1)->shape;
  return weight[0] == conv.attributes.integer("groups") && weight[1] == 1 &&
         !conv.attributes.flag("transposed");
}

Rule expansion() {
  return {"depthwise block", op("FusedConv", {op("FusedConv", {any("x")}).as("expand")}),
          [](const Match& match) -> const char* {
            const Node& expand = match.node("expand");
            if (!is_pointwise(expand) || !is_depthwise(match.root())) return kUnrelated;
            if (expand.input(3) || match.root().input(3) == match["expand"])
              return "the first convolution is part of a sum";
            // Threads compute the rows between their strips twice, which only a cheap layer repays.
            const Dims& weight = expand.input(1)->shape;
            return (weight[0] - weight[1] * 2).is_nonnegative()
                       ? nullptr
                       : "the first convolution does not double the channels";
          },
          [](Builder& builder, const Match& match) {
            Node block{.inputs = {match["x"]}};
            Block::set_stage(block, Block::kExpand, match.node("expand"));
            Block::set_stage(block, Block::kDepthwise, match.root());
            return builder.add("DepthwiseBlock", block.inputs, block.attributes);
          }};
}

Rule projection() {
  return {"depthwise block's projection", op("FusedConv", {op("DepthwiseBlock").as("block")}),
          [](const Match& match) -> const char* {
            const Node& block = match.node("block");
            if (!is_pointwise(match.root()) || Block::stages(block) == 3) return kUnrelated;
            const bool adds =
                block.input(Block::kResidual) || match.root().input(3) == match["block"];
            return adds ? "the depthwise convolution is part of a sum" : nullptr;
          },
          [](Builder& builder, const Match& match) {
            Node block = match.node("block");
            Block::set_stage(block, Block::kProject, match.root());
            return builder.add("DepthwiseBlock", block.inputs, block.attributes);
          }};
}

}  // namespace

std::vector<Rule> depthwise_block_fusions() { return {expansion(), projection()}; }

}  // namespace tercel::passes
