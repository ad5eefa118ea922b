#pragma once

#include <memory>

#include "ir/graph.h"
#include "tercel/options.h"

namespace tercel {

class Program;

/// Throws for options that no model could be compiled with. Call it before a download.
void check_options(const Options& options);

/// Optimises a graph and compiles it for the options' device.
std::shared_ptr<const Program> compile(Graph graph, const Options& options);

}  // namespace tercel
