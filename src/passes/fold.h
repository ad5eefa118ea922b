#pragma once

#include <optional>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {
class Graph;
struct Node;
}  // namespace tercel

namespace tercel::passes {

/// The outputs of a node that `fold_constants` would replace. The graph is left as it is.
std::optional<std::vector<Tensor>> folded_outputs(const Node& node);

/// Replaces each node whose inputs are all constants by the constants that it computes, unless
/// those would be much larger than the inputs.
void fold_constants(Graph& graph);

}  // namespace tercel::passes
