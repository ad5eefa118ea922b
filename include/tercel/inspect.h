// What a model is compiled to.
#pragma once

#include <string>
#include <vector>

#include "tercel/model.h"

namespace tercel {

/// Names in it come from the model's file, so they need `printable` before a terminal shows them.
struct Inspection {
  struct Node {
    /// The operator and the node's name: "FusedConv 'stem'".
    std::string description;
    std::string op;
    /// What runs: a tuned kernel's name, "reference", or "view" if nothing does.
    std::string kernel;
    /// The types and shapes of its outputs.
    std::string outputs;
  };

  struct OperatorCount {
    std::string op;
    /// Before the passes.
    size_t imported = 0;
    size_t compiled = 0;
    /// Those of the compiled nodes that have no tuned kernel, or hold a node that has none.
    size_t on_reference = 0;
  };

  /// A fusion whose pattern matched, and why it was not applied.
  struct NearMiss {
    std::string fusion;
    std::string node;
    std::string reason;
  };

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// By name.
  std::vector<OperatorCount> operators;
  /// In the order in which they run.
  std::vector<Node> nodes;
  std::vector<NearMiss> near_misses;
  /// The graph after the passes, in the text form. Names are escaped.
  std::string text;
  /// The nodes as a graph in Graphviz's language. Names are escaped.
  std::string graphviz;
};

/// Compiles a model, and runs nothing.
Inspection inspect(const std::string& model, const Options& options = {});

/// "float32[batch, 3]".
std::string type_and_shape(const TensorInfo& tensor);

}  // namespace tercel
