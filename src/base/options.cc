#include "tercel/options.h"

#include "base/error.h"

namespace tercel {

Precision parse_precision(std::string_view name) {
  if (name == "full") return Precision::Full;
  if (name == "fast") return Precision::Fast;
  if (name == "int8") return Precision::Int8;
  fail(ErrorCode::InvalidArgument, "precision must be full, fast or int8, not '{}'", name);
}

}  // namespace tercel
