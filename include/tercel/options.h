#pragma once

#include <string>
#include <string_view>

namespace tercel {

/// A bound on the relative L2 error of a model's output, against float32 arithmetic. The engine
/// uses the cheapest arithmetic that it has within the bound, which may be more exact than asked.
enum class Precision {
  Full,  ///< At most 1e-4.
  Fast,  ///< At most 2e-3.
  Int8,  ///< Within a point of the task's own metric.
};

/// Reads "full", "fast" or "int8".
Precision parse_precision(std::string_view name);

struct Options {
  /// "cpu", or "reference" for the plain implementations that the others are checked against.
  std::string device = "cpu";
  Precision precision = Precision::Full;
  /// The most threads that one run uses. 0 follows the affinity mask and the cgroup quota.
  int threads = 0;
  /// Whether a node that `device` cannot run may run on the CPU.
  bool cpu_fallback = true;
};

}  // namespace tercel
