#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

/// Any function that a product's epilogue can apply, of `operand`.
Pattern activation_of(const Pattern& operand);

/// LayerNorm and RMSNorm along the last axis, from their formulas, with their scale and bias.
std::vector<Rule> written_out_norms();
/// GELU, SiLU, hard-swish and hard-sigmoid, from their formulas.
std::vector<Rule> activation_fusions();
/// Attention, from its two products, its softmax, and the scales and masks between them.
std::vector<Rule> attention_fusions();
/// Group and instance norms of channels-last values, into nodes that need no Transpose.
std::vector<Rule> group_norms();
/// Convolutions with constant weights, and the padding, scale, bias, residual and activation around
/// them. They leave products of constants to fold.
std::vector<Rule> conv_fusions();
/// The widening, depthwise and narrowing convolutions of a MobileNet's block.
std::vector<Rule> depthwise_block_fusions();
/// Products with constant weights, and the bias, residual and activation that follow them.
std::vector<Rule> linear_fusions();
/// Sums that feed a normalisation.
std::vector<Rule> norm_fusions();
/// An upsampled map that is joined to others, as in a U-Net.
std::vector<Rule> resize_fusions();

}  // namespace tercel::passes
