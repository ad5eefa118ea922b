#include "engine/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/memory.h"
#include "base/shape.h"
#include "cpu/backend.h"
#include "ir/text_form.h"
#include "ir/verifier.h"
#include "ops/operators.h"
#include "passes/optimize.h"
#include "runtime/execution.h"

namespace tercel::test {
namespace {

void randomize(Tensor& tensor, unsigned seed) {
  std::vector<float> values = random_floats(tensor.size(), seed);
  if (!is_floating(tensor.type())) {
    for (float& value : values) value = std::floor(2 * value + 2);
  }
  convert(ElementType::Float32, values.data(), tensor.type(), tensor.data(), tensor.size());
}

void run_guarded(const Kernel& kernel, const Call& call) {
  if (call.results != nullptr) return kernel.run(call);
  std::vector<std::shared_ptr<std::byte>> held;
  const auto guarded = [&](size_t bytes) { return held.emplace_back(guarded_memory(bytes)).get(); };
  const auto bytes_of = [](const Operand& x) { return x.size * size_of(x.type); };
  const auto copy = [&](const Operand& from, std::byte* to) {
    std::copy_n(from.as<std::byte>(), bytes_of(from), to);
    return to;
  };
  std::vector<Operand> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Operand> outputs(call.outputs.begin(), call.outputs.end());
  for (Operand& input : inputs) {
    if (input.data != nullptr) input.data = copy(input, guarded(bytes_of(input)));
  }
  for (Operand& output : outputs) output.data = guarded(bytes_of(output));
  Call moved = call;
  moved.inputs = inputs;
  moved.outputs = outputs;
  moved.scratch = guarded(kernel.scratch ? round_up(kernel.scratch(call), kAlignment) : 0);
  kernel.run(moved);
  for (size_t i = 0; i < outputs.size(); ++i) copy(outputs[i], call.outputs[i].as<std::byte>());
}

}  // namespace

std::shared_ptr<std::byte> guarded_memory(size_t bytes) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t open = round_up(bytes, page);
  void* start = mmap(nullptr, open + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start, open, PROT_READ | PROT_WRITE);
  std::memset(start, 0xFF, open);
  return {static_cast<std::byte*>(start) + open - bytes,
          [=](std::byte*) { munmap(start, open + page); }};
}

std::vector<float> random_floats(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() >> 8) * 0x1p-23F - 1;
  return values;
}

Graph parse(const std::string& text) {
  unsigned seed = 100;
  return parse_graph(text, operators(), [&](Tensor& tensor) { randomize(tensor, seed++); });
}

Inputs random_inputs(const Graph& graph, const Sizes& sizes) {
  Inputs inputs;
  for (const Value* input : graph.inputs()) {
    Shape shape;
    for (const Dim& dim : input->shape)
      shape.push_back(dim.constant() ? *dim.constant() : sizes.at(to_string(dim)));
    Tensor& tensor = inputs[input->name] = Tensor(input->type, shape);
    randomize(tensor, inputs.size());
  }
  return inputs;
}

std::shared_ptr<const Program> compile(Graph graph, const Configuration& configuration) {
  if (configuration.passes) passes::optimize(graph);
  verify(graph);
  const auto tuned =
      configuration.set ? cpu::make_backend(*configuration.set, configuration.threads) : nullptr;
  const std::vector<const Backend*> backends{tuned ? tuned.get() : &reference_backend(),
                                             &reference_backend()};
  return std::make_shared<Program>(std::move(graph), backends, configuration.threads);
}

std::vector<Tensor> run(const std::shared_ptr<const Program>& program, const Inputs& inputs) {
  Execution execution(program);
  for (const auto& [name, tensor] : inputs) execution.feed(name, tensor);
  execution.run(
      [](const Program::Step& step, const Call& call) { run_guarded(step.kernel, call); });
  std::vector<Tensor> outputs;
  outputs.reserve(program->outputs.size());
  for (const TensorInfo& output : program->outputs) outputs.push_back(execution.fetch(output.name));
  return outputs;
}

std::vector<double> elements_of(const Tensor& tensor) {
  const Tensor wide = convert(tensor, ElementType::Float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

}  // namespace tercel::test
