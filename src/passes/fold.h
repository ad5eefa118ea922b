#pragma once

namespace tercel {
class Graph;
}

namespace tercel::passes {

/// Replaces each node whose inputs are all constants by the constants that it computes, unless
/// those would be much larger than the inputs.
void fold_constants(Graph& graph);

}  // namespace tercel::passes
