#pragma once

#include <cstdint>
#include <optional>

#include "ir/builder.h"

namespace tercel::ops {

enum class Distribution : uint8_t {
  Uniform,  ///< From 0 up to 1.
  Normal,   ///< With mean 0 and deviation 1.
};

/// Float32 numbers that are new in each run. With a seed, each load of the model gives the same
/// series of runs. It is a Nested node, so no pass folds it or merges two.
Value* add_random(Builder& builder, const Dims& shape, Distribution distribution,
                  std::optional<uint64_t> seed);

}  // namespace tercel::ops
