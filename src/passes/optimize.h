#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

/// Runs every pass, in order. Returns the fusions that nearly applied.
std::vector<NearMiss> optimize(Graph& graph);

}  // namespace tercel::passes
