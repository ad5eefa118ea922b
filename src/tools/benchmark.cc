#include "tercel/benchmark.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "cpu/kernels/instruction_sets.h"
#include "engine/compile.h"
#include "ir/operator.h"
#include "runtime/execution.h"
#include "tercel/files.h"
#include "tools/inputs.h"
#include "tools/steps.h"
#include "tools/stopwatch.h"
#include "tools/trace.h"

namespace tercel {
namespace {

using tools::Stopwatch;

constexpr double kDefaultSeconds = 1;
constexpr size_t kMostDefaultRuns = 100'000;
constexpr size_t kMostProfiledRuns = 31;

double percentile_of(const std::vector<double>& sorted, int percent) {
  if (sorted.empty()) return 0;
  const size_t rank = divide_up(sorted.size() * std::clamp(percent, 0, 100), 100);
  return sorted[std::max<size_t>(rank, 1) - 1];
}

double time_run(Execution& execution) {
  const Stopwatch watch;
  execution.run();
  return watch.seconds();
}

std::vector<double> time_runs(Execution& execution, size_t runs) {
  std::vector<double> times;
  const Stopwatch watch;
  while (times.size() < (runs > 0 ? runs : kMostDefaultRuns)) {
    times.push_back(time_run(execution));
    if (runs == 0 && watch.seconds() > kDefaultSeconds) break;
  }
  std::ranges::sort(times);
  return times;
}

Benchmark::Node describe(const Program::Step& step, const Call& call) {
  std::string shapes;
  for (const Operand& input : call.inputs.first(std::min<size_t>(2, call.inputs.size()))) {
    if (input.present) shapes += to_string(input.shape) + " ";
  }
  return {
      .description = step.description,
      .shapes = shapes + "-> " + (call.outputs.empty() ? "?" : to_string(call.outputs[0].shape)),
      .cost = {.op = std::string(step.op->name),
               .kernel = tools::kernel_name(step),
               .operations = tools::operation_count(step, call)}};
}

std::vector<Benchmark::Node> profile(Execution& execution, size_t runs) {
  std::vector<Benchmark::Node> nodes;
  std::vector<std::vector<double>> times;
  // The first run only describes the nodes, so that nothing comes between the timed ones.
  std::map<const Program::Step*, size_t> indices;
  execution.run([&](const Program::Step& step, const Call& call) {
    if (indices.emplace(&step, nodes.size()).second) nodes.push_back(describe(step, call));
    step.kernel.run(call);
  });
  times.resize(nodes.size(), std::vector<double>(runs));
  for (size_t run = 0; run < runs; ++run) {
    const Stopwatch watch;
    execution.run([&](const Program::Step& step, const Call& call) {
      const double start = watch.seconds();
      step.kernel.run(call);
      const double end = watch.seconds();
      // With random operators, a step that was empty in the first run may not be now.
      const auto found = indices.find(&step);
      if (found == indices.end()) return;
      nodes[found->second].start = start;
      nodes[found->second].end = end;
      times[found->second][run] = end - start;
    });
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::ranges::sort(times[i]);
    nodes[i].cost.seconds = percentile_of(times[i], 50);
  }
  return nodes;
}

void add_up(Benchmark& result) {
  const auto add = [](Benchmark::Cost& sum, const Benchmark::Cost& cost) {
    sum.seconds += cost.seconds;
    sum.operations += cost.operations;
    sum.nodes += cost.nodes;
  };
  result.total.nodes = 0;
  for (const Benchmark::Node& node : result.nodes) {
    const auto same = std::ranges::find_if(result.kernels, [&](const Benchmark::Cost& cost) {
      return cost.op == node.cost.op && cost.kernel == node.cost.kernel;
    });
    same == result.kernels.end() ? result.kernels.push_back(node.cost) : add(*same, node.cost);
    add(result.total, node.cost);
  }
  std::ranges::sort(result.kernels, std::greater(), &Benchmark::Cost::seconds);
}

}  // namespace

double Benchmark::percentile(int percent) const { return percentile_of(runs, percent); }

double Benchmark::share_of_peak(const Cost& cost) const {
  return cost.seconds > 0 ? cost.operations / cost.seconds / peak : 0;
}

Benchmark benchmark(const std::string& model, const InputSources& sources,
                    const BenchmarkOptions& settings, const Options& options) {
  check_options(options);
  Benchmark result;
  const Stopwatch loading;
  Execution execution(compile(load_graph(model), options));
  result.load = loading.seconds();
  result.threads = execution.program().threads;
  const auto inputs =
      tools::make_inputs(execution.program().inputs, sources, tools::Missing::Generate);
  std::optional<OutputFile> trace;
  if (!settings.trace.empty()) trace.emplace(settings.trace, tools::files_read(model, inputs));
  for (const tools::Input& input : inputs) {
    execution.feed(input.name, input.tensor);
    result.inputs.push_back(tools::info_of(input.name, input.tensor));
  }
  result.first_run = time_run(execution);
  result.runs = time_runs(execution, settings.runs);
  result.nodes = profile(execution, std::min(result.runs.size(), kMostProfiledRuns));
  add_up(result);
  if (trace) trace->write(tools::chrome_trace(result));
  result.peak = arithmetic_peak(result.threads);
  return result;
}

double arithmetic_peak(size_t threads) {
  constexpr int kRounds = 40;
  constexpr size_t kTasksPerThread = 32;
  constexpr size_t kOperationsPerTask = 20'000'000;
  threads = std::clamp<size_t>(threads, 1, kMaxThreads);
  const size_t tasks = threads * kTasksPerThread;
  const auto spin = cpu::instruction_sets().front().rows->multiply_add_in_registers;
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Stopwatch watch;
    parallel_for(threads, tasks, [&](size_t, size_t) { spin(kOperationsPerTask); });
    best = std::max(best, tasks * kOperationsPerTask / watch.seconds());
  }
  return best;
}

}  // namespace tercel
