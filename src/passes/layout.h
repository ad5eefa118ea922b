// Chooses the order of axes in which each part of a graph computes.
//
// Many operators work in any order of axes if their attributes are permuted to match. A region is
// a connected set of such nodes. It takes the order of a Transpose on its border if fewer bytes
// are then transposed on the whole border, or as many but later. Between channels-last
// convolutions that leaves no Transpose at all, however the region branches and joins.
#pragma once

namespace tercel {
class Graph;
struct Value;
}  // namespace tercel

namespace tercel::passes {

/// Leaves Transposes of constants, and equal Transposes, for `simplify` and `merge_duplicates`.
void choose_layouts(Graph& graph);

/// Makes a Reshape of each Transpose that moves only axes of size 1. Until layouts are chosen, such
/// a Transpose is what tells which order its neighbours want.
void drop_idle_transposes(Graph& graph);

/// Whether `value` is a channels-first form of what was channels-last a few nodes earlier.
bool was_channels_last(const Value* value);

}  // namespace tercel::passes
