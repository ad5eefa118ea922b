// The graph as text, for people and for tests:
//
//     input x: float32[rows, 8]
//     constant w: float32[4, 8]
//     constant half: float32[] = {0.5}
//     y = Linear(x, w, transposed=1): float32[rows, 4]
//     output y
//
// `_` is an input that is left out. Attributes that have their defaults are not shown, nor are the
// elements of constants that have more than a few.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace tercel {

std::string to_text(const Graph& graph);

/// Reads the text form. The types after a node are optional and ignored, since the shape rules
/// give them. `fill` supplies the elements of each constant that lists none.
Graph parse_graph(std::string_view text, const OperatorSet& operators,
                  FunctionRef<void(Tensor&)> fill);

}  // namespace tercel
