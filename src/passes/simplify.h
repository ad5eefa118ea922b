#pragma once

namespace tercel {
class Graph;
}

namespace tercel::passes {

/// Folds constants and sizes, removes nodes that change nothing, and gives what is left the one
/// spelling that the fusions look for.
void simplify(Graph& graph);

/// Makes one of nodes that compute the same from the same, and of small constants that are equal.
void merge_duplicates(Graph& graph);

}  // namespace tercel::passes
