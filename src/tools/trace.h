#pragma once

#include <string>

#include "tercel/benchmark.h"

namespace tercel::tools {

/// The last profiled run in the Trace Event Format.
std::string chrome_trace(const Benchmark& benchmark);

}  // namespace tercel::tools
