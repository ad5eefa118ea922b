#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

/// Products with constant weights, and the bias, residual and activation that follow them.
std::vector<Rule> linear_fusions();
/// Sums that feed a normalisation.
std::vector<Rule> norm_fusions();

}  // namespace tercel::passes
