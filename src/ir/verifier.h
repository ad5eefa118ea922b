#pragma once

namespace tercel {

class Graph;

/// Throws unless the graph is sound: each value is defined before it is read, the lists of readers
/// are exact, and each node's shape rule still accepts its inputs and gives its outputs' types.
void verify(const Graph& graph);

}  // namespace tercel
