#include "passes/fusions.h"

namespace tercel::passes {

std::vector<Rule> norm_fusions() {
  return {{"sum and norm", op("LayerNorm", {any("a") + any("b")}),
           [](const Match& match) -> const char* {
             if (match.root().input(3)) return "the norm already has a residual";
             return match["a"]->shape == match["b"]->shape ? nullptr : "the sum broadcasts";
           },
           [](Builder& builder, const Match& match) {
             const Node& norm = match.root();
             return builder.add("LayerNorm", {match["a"], norm.input(1), norm.input(2), match["b"]},
                                norm.attributes);
           }}};
}

}  // namespace tercel::passes
