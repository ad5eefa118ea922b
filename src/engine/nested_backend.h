#pragma once

#include "runtime/backend.h"
#include "tercel/options.h"

namespace tercel {

/// Whether a kernel is an operator's reference, or runs a graph that was compiled to one.
bool uses_reference(const Kernel& kernel);

/// Runs Nested nodes, whose graphs it compiles with the options of the graph around them.
class NestedBackend final : public Backend {
 public:
  explicit NestedBackend(Options options) : options_(std::move(options)) {}

  bool supports(const Node& node) const override;
  Kernel compile(const Node& node) const override;

 private:
  Options options_;
};

}  // namespace tercel
