#pragma once

#include <memory>

#include "ir/graph.h"
#include "passes/rewriter.h"
#include "tercel/options.h"

namespace tercel {

class Program;

/// Throws for options that no model could be compiled with. Call it before a download.
void check_options(const Options& options);

/// The graph of a file, a folder or a Hugging Face name, before any pass.
Graph load_graph(const std::string& model);

/// Runs the passes that suit the options' device. Returns the fusions that nearly applied.
std::vector<passes::NearMiss> optimize(Graph& graph, const Options& options);

/// Gives each node a kernel of the options' device.
std::shared_ptr<const Program> lower(Graph graph, const Options& options);

/// Checks the options, optimises a graph and lowers it.
std::shared_ptr<const Program> compile(Graph graph, const Options& options);

}  // namespace tercel
