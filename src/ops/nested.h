// Builds Nested nodes, which run graphs of their own. Each function returns the node's outputs.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/builder.h"
#include "ir/procedure.h"
#include "tercel/error.h"

namespace tercel::ops {

/// The most times that one run of a loop may run its body.
inline constexpr int64_t kMaxTrips = 1'000'000;

using Results = std::vector<Procedure::Result>;

std::vector<Value*> add_nested(Builder& builder, std::vector<Value*> inputs, Procedure procedure);

/// A graph, and the values around it that its last inputs take.
struct Body {
  Graph graph;
  std::vector<Value*> captures;
};

/// A branch that could not be built is an error only if it is taken.
using Branch = std::variant<Body, Error>;

std::vector<Value*> add_if(Builder& builder, Value* condition, Branch taken, Branch otherwise,
                           Results results);

/// Runs the body `trips` times, or until its condition is false; either may be null. The body takes
/// the trip's number, the condition and the state. It gives the condition, the state, and further
/// values, which are stacked along a new first axis. The results are the state and those stacks.
std::vector<Value*> add_loop(Builder& builder, Value* trips, Value* condition,
                             const std::vector<Value*>& state, Body body, Results results);

/// The inputs of the run that a graph is built for.
class Specialization {
 public:
  Specialization(std::span<const Tensor> inputs, const std::vector<bool>& is_argument)
      : inputs_(inputs), is_argument_(is_argument) {}

  /// Adds one of them: an argument as a constant, and any other as an input of constant shape.
  /// Call it for each, in order.
  Value* add_input(Graph& graph, size_t index) const;

 private:
  std::span<const Tensor> inputs_;
  const std::vector<bool>& is_argument_;
};

/// Runs a graph that is built and compiled for the shapes of the inputs and the elements of those
/// that are arguments. The last few are kept.
std::vector<Value*> add_specialized(Builder& builder, std::string name,
                                    const std::vector<Value*>& inputs,
                                    std::vector<bool> is_argument, Results results,
                                    std::function<Graph(const Specialization&)> build);

}  // namespace tercel::ops
