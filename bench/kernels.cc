// Times each row of the kernel table. Weights rotate through more memory than the caches hold, as
// they do in a model.
#include <benchmark/benchmark.h>

#include <random>
#include <string>
#include <vector>

#include "base/memory.h"
#include "cpu/kernels/attention.h"
#include "cpu/kernels/product.h"

namespace tercel::cpu {
namespace {

std::shared_ptr<float> random_floats(size_t count) {
  auto values = std::reinterpret_pointer_cast<float>(allocate_zeroed(count * sizeof(float)));
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t i = 0; i < count; ++i) values.get()[i] = uniform(engine);
  return values;
}

void report(benchmark::State& state, double operations) {
  state.counters["flop"] = {operations, benchmark::Counter::kIsIterationInvariantRate};
}

void product(benchmark::State& state, const InstructionSet* set) {
  const size_t rows = state.range(0);
  const size_t depth = state.range(1);
  const size_t columns = state.range(2);
  const size_t threads = state.range(3);
  const auto x = random_floats(rows * depth);
  const auto weights = random_floats(depth * columns);
  const auto y = random_floats(rows * columns);
  const PackedColumns layout(*set->weights, depth, columns);
  std::vector<PackedColumns> copies((64 << 20) / layout.bytes() + 1, layout);
  const auto memory = allocate_zeroed(copies.size() * layout.bytes());
  for (size_t i = 0; i < copies.size(); ++i) {
    copies[i].pack_weights({weights.get(), 1, depth}, memory.get() + i * layout.bytes(), 1,
                           [](size_t, size_t) {});
  }
  const auto scratch = allocate_zeroed(Product(layout, rows, threads).scratch_bytes());
  size_t turn = 0;
  for ([[maybe_unused]] auto _ : state) {
    Product(copies[turn++ % copies.size()], rows, threads)
        .run(x.get(), depth, {y.get(), columns}, scratch.get());
  }
  report(state, 2.0 * rows * depth * columns);
}

void attention(benchmark::State& state, const InstructionSet* set) {
  const size_t length = state.range(0);
  const size_t width = state.range(1);
  const size_t stride = 12 * width;
  const auto x = random_floats(length * stride);
  const auto y = random_floats(length * stride);
  const auto scratch = allocate_zeroed(attention_scratch_bytes(*set, length, width, width));
  const AttentionHead head{x.get(), x.get() + width, x.get() + 2 * width,
                           y.get(), stride,          stride,
                           stride,  stride,          length,
                           length,  width,           width,
                           0.125F};
  for ([[maybe_unused]] auto _ : state) attend(*set, head, scratch.get());
  report(state, 4.0 * length * length * width);
}

}  // namespace
}  // namespace tercel::cpu

int main(int argc, char** argv) {
  using namespace tercel::cpu;
  for (const InstructionSet& set : instruction_sets()) {
    const std::string name(set.name);
    benchmark::RegisterBenchmark(("product/" + name).c_str(), product, &set)
        ->ArgNames({"rows", "depth", "columns", "threads"})
        ->ArgsProduct({{16, 170, 384}, {768, 3072}, {768, 3072}, {1, 2}})
        ->UseRealTime();
    benchmark::RegisterBenchmark(("attention/" + name).c_str(), attention, &set)
        ->ArgNames({"length", "width"})
        ->ArgsProduct({{16, 128, 384}, {32, 64}});
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
