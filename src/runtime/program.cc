#include "runtime/program.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/thread_pool.h"
#include "ir/builder.h"
#include "ir/operator.h"

namespace tercel {
namespace {

using Home = Program::Home;

const Backend* backend_for(const Node& node, std::span<const Backend* const> backends) {
  const auto found =
      std::ranges::find_if(backends, [&](const Backend* b) { return b->supports(node); });
  return found == backends.end() ? nullptr : *found;
}

void decompose_unsupported(Graph& graph, std::span<const Backend* const> backends) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      if (node.op->view || backend_for(node, backends)) continue;
      if (!node.op->decompose)
        fail(ErrorCode::Unsupported, "{} cannot run on this device", node.description());
      Builder builder(graph, node);
      const std::vector<Value*> results = node.op->decompose(builder, node);
      for (size_t i = 0; i < results.size(); ++i) graph.replace(node.outputs[i], results[i]);
      graph.remove_if_dead(node);
      changed = true;
    }
  }
}

bool packs(const Kernel& kernel, size_t input) {
  return std::ranges::count(kernel.packed_inputs, input) > 0;
}

// Compiling is mostly packing weights. A weight is freed as soon as its one reader has packed it,
// so that a model is never in memory twice.
std::vector<Kernel> compile_nodes(Graph& graph, std::span<const Backend* const> backends,
                                  size_t threads) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  std::vector<Kernel> kernels(nodes.size());
  parallel_for(threads, nodes.size(), [&](size_t index, size_t) {
    const Node& node = *nodes[index];
    if (node.op->view) return;
    kernels[index] = backend_for(node, backends)->compile(node);
    for (const size_t input : kernels[index].packed_inputs) {
      Value* weight = node.inputs[input];
      if (weight->readers.size() == 1 && !graph.is_output(weight)) weight->constant = Tensor();
    }
  });
  return kernels;
}

bool is_late(const Graph& graph, const Node& node) {
  const auto late = [&](const Dim& dim) { return graph.is_late(dim); };
  const auto late_value = [&](const Value* value) {
    return value && std::ranges::any_of(value->shape, late);
  };
  return node.op->makes_outputs || std::ranges::any_of(node.inputs, late_value) ||
         std::ranges::any_of(node.outputs, late_value) ||
         std::ranges::any_of(node.constraints,
                             [&](const Constraint& c) { return late(c.actual) || late(c.bound); });
}

TensorInfo info_of(const std::string& name, const Value& value) {
  TensorInfo info{name, value.type};
  for (const Dim& dim : value.shape) {
    if (dim.constant()) {
      info.shape.emplace_back(*dim.constant());
    } else {
      info.shape.emplace_back(to_string(dim));
    }
  }
  return info;
}

class SlotTable {
 public:
  explicit SlotTable(std::vector<Program::Slot>& slots) : slots_(slots) { slots_.emplace_back(); }

  size_t define(const Value* value, Home home) {
    slots_.push_back(
        {.home = home, .type = value->type, .shape = value->shape, .root = slots_.size()});
    return indices_[value] = slots_.size() - 1;
  }

  size_t read_shape(const Value* value) {
    if (value == nullptr) return 0;
    const auto found = indices_.find(value);
    return found == indices_.end() ? define(value, Home::Constant) : found->second;
  }

  size_t read(const Value* value, bool aligned) {
    const size_t index = read_shape(value);
    Program::Slot& slot = slots_[index];
    if (slot.home == Home::Constant) {
      if (slot.constant.data() == nullptr) slot.constant = *value->constant;
      if (aligned) slot.constant = slot.constant.aligned();
    }
    return index;
  }

 private:
  std::vector<Program::Slot>& slots_;
  std::unordered_map<const Value*, size_t> indices_;
};

// Has the inputs of a concatenation made where it wants them. Later steps go first, so that a whole
// has its own place before its parts get theirs.
void place_parts(Program& program) {
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if (!step->kernel.joins_inputs || step->late) continue;
    const Program::Slot& whole = program.slots[step->outputs[0]];
    Dim offset = whole.offset;
    for (const size_t input : step->inputs) {
      const Program::Slot& slot = program.slots[input];
      Program::Slot& owner = program.slots[slot.home == Home::View ? slot.root : input];
      if (owner.home == Home::Arena) {
        owner.home = Home::Part;
        owner.root = whole.root;
        owner.offset = offset;
      }
      offset = offset + product(slot.shape);
    }
  }
  for (Program::Slot& slot : program.slots) slot.root = program.slots[slot.root].root;
}

void schedule_releases(Program& program) {
  std::vector<bool> needed_later(program.slots.size());
  for (const size_t output : program.output_slots) needed_later[program.slots[output].root] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    for (const auto* used : {&step->inputs, &step->outputs}) {
      for (const size_t slot : *used) {
        const size_t root = program.slots[slot].root;
        if (!needed_later[root]) step->releases.push_back(root);
        needed_later[root] = true;
      }
    }
  }
}

}  // namespace

Program::Program(Graph graph, std::span<const Backend* const> backends, size_t threads)
    : threads(threads) {
  decompose_unsupported(graph, backends);
  std::vector<Kernel> kernels = compile_nodes(graph, backends, threads);
  symbols = graph.symbols();
  constraints = graph.constraints();

  SlotTable table(slots);
  for (const Value* input : graph.inputs()) {
    inputs.push_back(info_of(input->name, *input));
    input_slots.push_back(table.define(input, Home::Input));
  }
  for (const Node& node : graph.nodes()) {
    Step step{.description = node.description(),
              .op = node.op,
              .attributes = node.attributes,
              .constraints = node.constraints,
              .kernel = std::move(kernels[steps.size()]),
              .data_dependent = node.data_dependent,
              .late = is_late(graph, node)};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      step.inputs.push_back(packs(step.kernel, i)
                                ? table.read_shape(node.inputs[i])
                                : table.read(node.inputs[i], i > 0 || !node.op->copies_bytes));
    }
    for (const Value* output : node.outputs) {
      step.outputs.push_back(table.define(output, node.op->view ? Home::View
                                                  : step.late   ? Home::Heap
                                                                : Home::Arena));
      if (node.op->view) slots.back().root = slots[step.inputs[0]].root;
    }
    steps.push_back(std::move(step));
  }
  for (const auto& [name, value] : graph.outputs()) {
    outputs.push_back(info_of(name, *value));
    output_slots.push_back(table.read(value, true));
  }
  place_parts(*this);
  schedule_releases(*this);
}

}  // namespace tercel
