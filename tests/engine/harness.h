// Builds graphs from their text form, and runs them.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/relative_error.h"
#include "cpu/kernels/instruction_sets.h"
#include "ir/graph.h"
#include "runtime/program.h"

namespace tercel::test {

using Inputs = std::map<std::string, Tensor>;
using Sizes = std::map<std::string, int64_t>;

std::vector<float> random_floats(size_t count, unsigned seed);

/// Bytes that end where a page that cannot be touched begins. As floats, they are NaN.
std::shared_ptr<std::byte> guarded_memory(size_t bytes);

/// Constants that list no elements are random, and the same in each call.
Graph parse(const std::string& text);

/// Floats in [-1, 1) and integers in [0, 4), in the shapes that `sizes` gives the inputs.
Inputs random_inputs(const Graph& graph, const Sizes& sizes);

struct Configuration {
  /// Null for the reference back end alone.
  const cpu::InstructionSet* set = nullptr;
  size_t threads = 1;
  bool passes = false;
};

std::shared_ptr<const Program> compile(Graph graph, const Configuration& configuration);

/// Runs each kernel on guarded memory, with its outputs and scratch filled with NaN beforehand.
std::vector<Tensor> run(const std::shared_ptr<const Program>& program, const Inputs& inputs);

std::vector<double> elements_of(const Tensor& tensor);

bool same_bits(const Tensor& a, const Tensor& b);

}  // namespace tercel::test
