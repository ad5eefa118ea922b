#include "passes/optimize.h"

#include <algorithm>

#include "passes/fuse_elementwise.h"
#include "passes/fusions.h"
#include "passes/layout.h"
#include "passes/simplify.h"

namespace tercel::passes {

std::vector<NearMiss> optimize(Graph& graph) {
  std::vector<NearMiss> misses;
  const auto fuse = [&](const std::vector<Rule>& rules) {
    std::ranges::move(rewrite(graph, rules), std::back_inserter(misses));
  };
  graph.remove_dead_nodes();
  simplify(graph);
  merge_duplicates(graph);

  rewrite(graph, written_out_norms());
  fuse(activation_fusions());
  fuse(attention_fusions());
  simplify(graph);

  fuse(group_norms());
  choose_layouts(graph);
  drop_idle_transposes(graph);
  simplify(graph);
  merge_duplicates(graph);
  // A norm over the channels is only now one along the last axis.
  fuse(written_out_norms());

  fuse(conv_fusions());
  // A sum between a product and a norm goes to the product, where it costs nothing.
  fuse(linear_fusions());
  fuse(norm_fusions());
  simplify(graph);
  fuse(depthwise_block_fusions());
  fuse(resize_fusions());
  fuse_elementwise(graph);
  return misses;
}

}  // namespace tercel::passes
