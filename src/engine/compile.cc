#include "engine/compile.h"

#include <array>

#include "base/cpu_count.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "cpu/backend.h"
#include "engine/nested_backend.h"
#include "ir/verifier.h"
#include "passes/optimize.h"
#include "runtime/program.h"

namespace tercel {

void check_options(const Options& options) {
  if (options.device != "cpu" && options.device != "reference") {
    fail(ErrorCode::Unsupported, "there is no device {:?}; the devices are: cpu, reference",
         options.device);
  }
  if (options.threads < 0 || static_cast<size_t>(options.threads) > kMaxThreads) {
    fail(ErrorCode::InvalidArgument, "threads must be from 1 to {}, got {}", kMaxThreads,
         options.threads);
  }
}

std::vector<passes::NearMiss> optimize(Graph& graph, const Options& options) {
  if (options.device == "reference") return {};
  std::vector<passes::NearMiss> misses = passes::optimize(graph);
  verify(graph);
  return misses;
}

std::shared_ptr<const Program> lower(Graph graph, const Options& options) {
  const size_t threads =
      options.threads > 0 ? options.threads : std::min(available_cpus(), kMaxThreads);
  const NestedBackend nested(options);
  if (options.device == "reference") {
    return std::make_shared<Program>(
        std::move(graph), std::array<const Backend*, 2>{&nested, &reference_backend()}, threads);
  }
  const auto tuned = cpu::make_backend(cpu::chosen_instruction_set(), threads);
  return std::make_shared<Program>(
      std::move(graph), std::array<const Backend*, 3>{&nested, tuned.get(), &reference_backend()},
      threads);
}

std::shared_ptr<const Program> compile(Graph graph, const Options& options) {
  check_options(options);
  optimize(graph, options);
  return lower(std::move(graph), options);
}

}  // namespace tercel
