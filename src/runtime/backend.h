#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "ir/call.h"

namespace tercel {

struct Node;

/// A node, compiled. It is immutable, and any number of runs may call it at once.
struct Kernel {
  /// What runs, for people: "reference", "product float32 avx2".
  std::string name;
  /// Not called if every output is empty.
  std::function<void(const Call&)> run;
  /// The bytes of scratch memory that `run` needs. The call has shapes, and no data yet.
  std::function<size_t(const Call&)> scratch;
  /// The constant inputs that the kernel keeps in a form of its own. `run` gets only their shapes.
  std::vector<size_t> packed_inputs;
  /// For a data-dependent node: `run` finds the sizes as it goes, and fills `Call::results`.
  bool makes_outputs = false;
  /// The output is the inputs end to end, and `run` passes over those that already lie in it.
  bool joins_inputs = false;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool supports(const Node& node) const = 0;
  /// Compiles a supported node. Several threads may call it at once.
  virtual Kernel compile(const Node& node) const = 0;
};

/// Runs each operator's reference.
const Backend& reference_backend();

}  // namespace tercel
