// How long a model takes, and where the time goes.
#pragma once

#include <string>
#include <vector>

#include "tercel/tensor_files.h"

namespace tercel {

/// Times are in seconds.
struct Benchmark {
  /// The work of one node, or of all that share an operator and a kernel.
  struct Cost {
    std::string op;
    std::string kernel;
    double seconds = 0;
    /// The multiplications and additions of products, convolutions and attention, as their plain
    /// definitions have them. A kernel that needs fewer can pass the peak.
    double operations = 0;
    size_t nodes = 1;
  };

  struct Node {
    std::string description;
    /// Of its first two inputs and its first output.
    std::string shapes;
    /// Its median over the profiled runs.
    Cost cost;
    /// In the last profiled run, from that run's start.
    double start = 0;
    double end = 0;
  };

  std::vector<TensorInfo> inputs;
  size_t threads = 0;
  double load = 0;
  double first_run = 0;
  /// The later runs, in which no node was timed, from fastest to slowest.
  std::vector<double> runs;
  /// The result of `arithmetic_peak`.
  double peak = 0;
  /// The nodes that ran a kernel, in order.
  std::vector<Node> nodes;
  /// From most to least time.
  std::vector<Cost> kernels;
  Cost total;

  /// The least time that `percent` of the runs do not exceed.
  double percentile(int percent) const;
  double share_of_peak(const Cost& cost) const;
};

struct BenchmarkOptions {
  /// How many runs to time. 0 is as many as take a second.
  size_t runs = 0;
  /// Unless empty, gets the last profiled run in the JSON form that Perfetto and Chrome open.
  std::filesystem::path trace;
};

/// Inputs that have no file are generated from a fixed seed.
Benchmark benchmark(const std::string& model, const InputSources& sources,
                    const BenchmarkOptions& settings = {}, const Options& options = {});

/// Measures the float32 operations per second that so many threads of the CPU reach, in
/// multiply-adds that touch no memory.
double arithmetic_peak(size_t threads);

}  // namespace tercel
