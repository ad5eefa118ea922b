#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "runtime/backend.h"
#include "tercel/model.h"

namespace tercel {

/// A compiled graph: kernels in order, and the slots that they read and write. It is immutable.
class Program {
 public:
  /// Where a value's elements are.
  enum class Home : uint8_t {
    Nowhere,   ///< An input that is left out.
    Input,     ///< The caller's tensor.
    Constant,  ///< `Slot::constant`, unless each reader has packed it.
    Arena,     ///< Planned before a run, from the input shapes.
    Heap,      ///< Allocated in a run, since only then is its size known.
    Part,      ///< In the arena, within those of the slot `Slot::root`.
    View,      ///< Those of the slot `Slot::root`.
  };

  struct Slot {
    Home home = Home::Nowhere;
    ElementType type = ElementType::Float32;
    Dims shape;
    Tensor constant;
    /// The slot that owns the elements, which is this one unless it is a view or a part.
    size_t root = 0;
    /// For a part, the number of the root's elements that come before it.
    Dim offset;
  };

  struct Step {
    std::string description;
    const Operator* op;
    Attributes attributes;
    std::vector<Constraint> constraints;
    Kernel kernel;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    /// The slots whose elements no later step reads.
    std::vector<size_t> releases;
    bool data_dependent;
    /// Whether any of its sizes is known only in the course of a run.
    bool late;
  };

  /// Gives each node to the first back end that supports it, decomposing those that none does.
  Program(Graph graph, std::span<const Backend* const> backends, size_t threads);

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<size_t> input_slots;
  std::vector<size_t> output_slots;
  std::vector<Symbol> symbols;
  std::vector<Constraint> constraints;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  size_t threads;
};

}  // namespace tercel
