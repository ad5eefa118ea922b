// Checks a compiled model against the plain definitions of its operators.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercel/tensor_files.h"

namespace tercel {

/// An error is the L2 norm of the difference over that of the reference. It is infinite if the
/// shapes differ, or if the two disagree where either is not finite.
struct Verification {
  struct Output {
    std::string name;
    double error = 0;
  };

  /// A node of the imported graph before which all values are within the tolerance, and after
  /// which one is not. Where a fusion is at fault, this is the last of its nodes.
  struct Divergence {
    std::string node;
    /// What computed that value in the compiled model.
    std::string kernel;
    double error = 0;
  };

  double tolerance = 0;
  std::vector<Output> outputs;
  /// Set if the error of any output is over the tolerance.
  std::optional<Divergence> divergence;
};

/// Runs the model as `options` compile it, and with no passes on the reference device. Inputs that
/// have no file are generated from a fixed seed. The tolerance defaults to the precision's bound.
Verification verify(const std::string& model, const InputSources& sources,
                    std::optional<double> tolerance = {}, const Options& options = {});

}  // namespace tercel
