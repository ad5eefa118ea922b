#include "passes/optimize.h"

#include <algorithm>

#include "passes/fold.h"
#include "passes/fusions.h"

namespace tercel::passes {

std::vector<NearMiss> optimize(Graph& graph) {
  graph.remove_dead_nodes();
  fold_constants(graph);
  std::vector<NearMiss> misses;
  // A sum between a product and a norm goes to the product, where it costs nothing.
  for (const auto fusions : {conv_fusions, linear_fusions, norm_fusions}) {
    std::ranges::move(rewrite(graph, fusions()), std::back_inserter(misses));
  }
  fold_constants(graph);
  return misses;
}

}  // namespace tercel::passes
