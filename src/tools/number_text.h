#pragma once

#include <optional>
#include <string_view>

#include "tercel/tensor.h"

namespace tercel::tools {

struct Numbers {
  /// Of one axis.
  Tensor elements;
  /// How many lines have numbers, if all of them have equally many.
  std::optional<size_t> rows;
};

/// Reads numbers that white space separates. `#` starts a comment, as in NumPy's text files. Throws
/// for a number that `type` cannot hold, naming its line.
Numbers parse_numbers(std::string_view text, ElementType type);

}  // namespace tercel::tools
