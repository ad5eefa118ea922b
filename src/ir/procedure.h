#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace tercel {

/// What a Nested node computes: control flow, or other work that it hands to graphs of its own.
class Procedure {
 public:
  /// Outputs from inputs, each in order. Any number of threads may call it at once.
  using Run = std::function<std::vector<Tensor>(std::vector<Tensor>)>;
  /// Compiles a graph for the model's device. It may be kept, and called in the course of a run.
  using Compile = std::function<Run(Graph)>;

  struct Result {
    ElementType type;
    /// In the symbols of the node's graph, and empty where only a run can tell.
    std::vector<std::optional<Dim>> shape;
  };

  /// For people: "If", "Loop".
  std::string name;
  std::vector<Result> results;
  /// Called once, since compiling a graph uses it up.
  std::function<Run(const Compile&)> prepare;
};

}  // namespace tercel
