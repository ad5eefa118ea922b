// The block of MobileNet and its kin: a 1 by 1 convolution that widens an image, a depthwise one,
// and perhaps a 1 by 1 that narrows it again. As one node, the wide images need never be whole.
#include "ops/depthwise_block.h"

#include <array>

#include "ops/family.h"
#include "ops/operators.h"

namespace tercel::ops {
namespace {

constexpr std::array kStageNames{"expand_", "depthwise_", "project_"};
constexpr std::array kOwnAttributes{"clip", "activation"};
constexpr std::array kWindowAttributes{"strides", "dilations", "pads", "groups"};

void infer_block(Inference& node) {
  Node block{.attributes = node.attributes()};
  for (size_t i = 0; i < node.input_count(); ++i) {
    block.inputs.push_back(node.has(i) ? const_cast<Value*>(&node.input(i)) : nullptr);
  }
  node.require_rank(0, 4, 4);
  Value x = node.input(0);
  for (size_t i = 0; i < DepthwiseBlock::stages(block); ++i) {
    const size_t weight = DepthwiseBlock::weight_of(i);
    node.require_rank(weight, 4, 4);
    const Dims& shape = node.input(weight).shape;
    node.require_shape(weight, i == DepthwiseBlock::kDepthwise
                                   ? Dims{x.shape[3], 1, shape[2], shape[3]}
                                   : Dims{shape[0], shape[1], 1, 1});
    const Node stage = DepthwiseBlock::stage(block, i, &x);
    const Inference inferred(*stage.op, stage.inputs, stage.attributes, nullptr);
    node.constraints.insert(node.constraints.end(), inferred.constraints.begin(),
                            inferred.constraints.end());
    x = inferred.outputs[0];
  }
  node.output(x.type, x.shape);
}

std::vector<Value*> decompose_block(Builder& builder, const Node& node) {
  Value* x = node.input(0);
  for (size_t i = 0; i < DepthwiseBlock::stages(node); ++i) {
    const Node stage = DepthwiseBlock::stage(node, i, x);
    x = builder.add("FusedConv", stage.inputs, stage.attributes);
  }
  return {x};
}

}  // namespace

Node DepthwiseBlock::stage(const Node& block, size_t stage, Value* x) {
  const size_t weight = weight_of(stage);
  Value* residual = stage + 1 == stages(block) ? block.input(kResidual) : nullptr;
  Node result{.op = &operators().get("FusedConv"),
              .inputs = {x, block.input(weight), block.input(weight + 1), residual,
                         block.input(weight + 2)}};
  result.attributes = result.op->attributes;
  for (const char* name : kOwnAttributes) {
    result.attributes.set(name, *block.attributes.find(std::string(kStageNames.at(stage)) + name));
  }
  for (const char* name : kWindowAttributes) {
    if (stage == kDepthwise) result.attributes.set(name, *block.attributes.find(name));
  }
  return result;
}

void DepthwiseBlock::set_stage(Node& block, size_t stage, const Node& convolution) {
  block.inputs.resize(kResidual + 1);
  block.inputs[weight_of(stage)] = convolution.input(1);
  block.inputs[weight_of(stage) + 1] = convolution.input(2);
  block.inputs[weight_of(stage) + 2] = convolution.input(4);
  block.inputs[kResidual] = convolution.input(3);
  for (const char* name : kOwnAttributes) {
    block.attributes.set(std::string(kStageNames.at(stage)) + name,
                         *convolution.attributes.find(name));
  }
  for (const char* name : kWindowAttributes) {
    if (stage == kDepthwise) block.attributes.set(name, *convolution.attributes.find(name));
  }
}

std::vector<Operator> depthwise_block_family() {
  Attributes attributes{
      {"strides", Integers()}, {"dilations", Integers()}, {"pads", Dims()}, {"groups", 1}};
  for (const std::string stage : kStageNames)
    attributes.set(stage + "clip", Numbers()).set(stage + "activation", "");
  return {{.name = "DepthwiseBlock",
           .inputs = {"x", "expand_weight", "expand_bias?", "expand_scale?", "depthwise_weight",
                      "depthwise_bias?", "depthwise_scale?", "project_weight?", "project_bias?",
                      "project_scale?", "residual?"},
           .attributes = attributes,
           .infer = infer_block,
           .decompose = decompose_block}};
}

}  // namespace tercel::ops
