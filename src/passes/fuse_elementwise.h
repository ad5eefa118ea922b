#pragma once

#include "ir/graph.h"

namespace tercel::passes {

/// Joins element-wise nodes into Elementwise nodes, which keep their intermediate values out of
/// memory. No other rule sees into those, so this runs last.
void fuse_elementwise(Graph& graph);

}  // namespace tercel::passes
