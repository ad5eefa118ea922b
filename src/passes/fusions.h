#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

/// Any function that a product's epilogue can apply, of `operand`.
Pattern activation_of(const Pattern& operand);

/// Convolutions with constant weights, and the padding, scale, bias, residual and activation around
/// them. They leave products of constants to fold.
std::vector<Rule> conv_fusions();
/// Products with constant weights, and the bias, residual and activation that follow them.
std::vector<Rule> linear_fusions();
/// Sums that feed a normalisation.
std::vector<Rule> norm_fusions();

}  // namespace tercel::passes
