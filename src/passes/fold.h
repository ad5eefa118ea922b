#pragma once

#include <optional>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {
class Graph;
struct Node;
}  // namespace tercel

namespace tercel::passes {

/// If the node's inputs are all constants, replaces it by the constants that it computes, unless
/// those would be much larger than the inputs. Returns whether it did.
bool fold_node(Graph& graph, Node& node);

/// What `fold_node` would put in the node's place, for a graph that is still being built. The
/// Transpose of a large matrix is not folded here, since a product may yet read it uncopied.
std::optional<std::vector<Tensor>> folded_outputs(const Node& node);

}  // namespace tercel::passes
