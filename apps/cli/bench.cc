#include <fmt/core.h>

#include <array>
#include <memory>

#include "model_command.h"
#include "subcommands.h"
#include "tercel/benchmark.h"
#include "tercel/inspect.h"

namespace tercel::cli {
namespace {

using Cost = Benchmark::Cost;
using Row = std::vector<std::string>;

constexpr std::array<std::pair<const char*, int>, 5> kPercentiles{
    {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}}};

void print_benchmark_json(const Benchmark& result) {
  const auto with_cost = [&](Record record, const Cost& cost) {
    record.insert(record.end(), {{"operator", cost.op},
                                 {"kernel", cost.kernel},
                                 {"ms", 1e3 * cost.seconds},
                                 {"operations", cost.operations},
                                 {"share_of_peak", result.share_of_peak(cost)}});
    return record;
  };
  const auto kernel_record = [&](const Cost& cost) {
    return with_cost({{"nodes", cost.nodes}}, cost);
  };
  const auto node_record = [&](const Benchmark::Node& node) {
    return with_cost({{"node", node.description}, {"shapes", node.shapes}}, node.cost);
  };
  Record record{{"threads", result.threads},
                {"load_ms", 1e3 * result.load},
                {"first_run_ms", 1e3 * result.first_run},
                {"runs", result.runs.size()},
                {"operations", result.total.operations},
                {"peak_gflops", 1e-9 * result.peak}};
  for (const auto& [name, percent] : kPercentiles)
    record.emplace_back(fmt::format("{}_ms", name), 1e3 * result.percentile(percent));
  print_json(record, {{"inputs", records_of(result.inputs, record_of)},
                      {"kernels", records_of(result.kernels, kernel_record)},
                      {"nodes", records_of(result.nodes, node_record)}});
}

void print_benchmark(const Benchmark& result, bool nodes) {
  std::vector<Row> rows;
  rows.reserve(result.inputs.size());
  for (const TensorInfo& input : result.inputs)
    rows.push_back({"input", input.name, type_and_shape(input)});
  print_table("<<<", rows);
  std::string times;
  for (const auto& [name, percent] : kPercentiles)
    times += fmt::format("{} {:.3f}  ", name, 1e3 * result.percentile(percent));
  print(fmt::format("threads {}, peak {:.0f} GFLOP/s, load {:.1f} ms, first run {:.2f} ms\n",
                    result.threads, 1e-9 * result.peak, 1e3 * result.load, 1e3 * result.first_run));
  print(fmt::format("runs {}, in ms: {}\n", result.runs.size(), times.substr(0, times.size() - 2)));

  const auto add = [&](const Cost& cost, const Row& rest) {
    Row& row = rows.emplace_back(
        Row{fmt::format("{:.3f}", 1e3 * cost.seconds),
            fmt::format("{:.1f}%", 100 * cost.seconds / result.total.seconds),
            cost.operations > 0 ? fmt::format("{:.0f}%", 100 * result.share_of_peak(cost)) : ""});
    row.insert(row.end(), rest.begin(), rest.end());
  };
  if (result.nodes.empty()) return;
  rows = {{}, {"ms", "of time", "of peak", "kernel", "shapes", "node"}};
  for (const Benchmark::Node& node : result.nodes)
    add(node.cost, {node.cost.kernel, node.shapes, node.description});
  if (nodes) print_table(">>><<<", rows);

  rows = {{}, {"ms", "of time", "of peak", "nodes", "operator", "kernel"}};
  for (const Cost& cost : result.kernels)
    add(cost, {std::to_string(cost.nodes), cost.op, cost.kernel});
  add(result.total, {std::to_string(result.total.nodes), "all"});
  print_table(">>>><<", rows);
}

}  // namespace

void add_bench(Command root) {
  struct Arguments : ModelArguments {
    int runs = 0;
    bool nodes = false;
    std::string trace;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = root.subcommand("bench", "Time a model, and each of its nodes");
  arguments->add_inputs_to(command);
  command.number("--runs", 1, arguments->runs, "How many runs to time (default: for a second)");
  command.flag("--nodes", arguments->nodes, "Also list the time of each node");
  command.text("--trace", "FILE", arguments->trace, "Write one run as a Chrome trace");
  arguments->add_to(command);
  command.on_run([arguments] {
    const Benchmark result =
        benchmark(arguments->model, arguments->inputs,
                  {.runs = static_cast<size_t>(arguments->runs), .trace = arguments->trace},
                  arguments->engine);
    arguments->json ? print_benchmark_json(result) : print_benchmark(result, arguments->nodes);
  });
}

}  // namespace tercel::cli
