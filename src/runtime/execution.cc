#include "runtime/execution.h"

#include <algorithm>

#include "base/error.h"
#include "base/flush_denormals.h"
#include "base/memory.h"
#include "base/shape.h"
#include "ir/inference.h"
#include "ir/operator.h"

namespace tercel {
namespace {

using Home = Program::Home;

constexpr size_t kUnplaced = SIZE_MAX;

size_t index_of(const std::vector<TensorInfo>& tensors, std::string_view name,
                std::string_view kind) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return found - tensors.begin();
  std::string names;
  for (const TensorInfo& tensor : tensors) names += (names.empty() ? "" : ", ") + tensor.name;
  fail(ErrorCode::NotFound, "the model has no {0} '{1}'; its {0}s are: {2}", kind, name, names);
}

// Names the step in whatever error `action` throws.
template <class Action>
void within(const Program::Step& step, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    rethrow_in(step.description, error);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::OutOfMemory, "{}: out of memory", step.description);
  }
}

size_t bytes_of(const Operand& operand) { return operand.size * size_of(operand.type); }

Tensor view_of(const Operand& operand) {
  return Tensor::view(operand.type, Shape(operand.shape.begin(), operand.shape.end()),
                      operand.data);
}

}  // namespace

Execution::Execution(std::shared_ptr<const Program> program)
    : program_(std::move(program)),
      fed_(program_->inputs.size()),
      symbols_(program_->symbols.size()),
      bound_(program_->symbols.size()),
      scratch_offsets_(program_->steps.size()),
      shapes_(program_->slots.size()),
      operands_(program_->slots.size()),
      offsets_(program_->slots.size()),
      held_(program_->slots.size()) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Program::Slot& slot = program_->slots[i];
    shapes_[i].resize(slot.shape.size());
    operands_[i] = {.type = slot.type, .shape = shapes_[i], .present = slot.home != Home::Nowhere};
    if (slot.home != Home::Constant) continue;
    set_shape(i);
    operands_[i].data = const_cast<void*>(slot.constant.data());
  }
}

void Execution::feed(std::string_view name, Tensor tensor) {
  const size_t index = index_of(program_->inputs, name, "input");
  const Program::Slot& slot = program_->slots[program_->input_slots[index]];
  if (tensor.type() != slot.type) {
    fail(ErrorCode::InvalidArgument, "input '{}' must be {}, got {}", name, name_of(slot.type),
         name_of(tensor.type()));
  }
  if (!std::ranges::equal(slot.shape, tensor.shape(), [](const Dim& dim, int64_t size) {
        return dim.constant().value_or(size) == size;
      })) {
    fail(ErrorCode::InvalidArgument, "input '{}' must have the shape {}, got {}", name,
         to_string(slot.shape), to_string(tensor.shape()));
  }
  planned_ = planned_ && shapes_[program_->input_slots[index]] == tensor.shape();
  fed_[index] = tensor.is_aligned() ? std::move(tensor) : tensor.clone();
}

void Execution::forget_inputs() { std::ranges::fill(fed_, std::nullopt); }

void Execution::bind_inputs() {
  std::fill(bound_.begin(), bound_.end(), false);
  for (size_t i = 0; i < fed_.size(); ++i) {
    const std::string& name = program_->inputs[i].name;

    const Dims& dims = program_->slots[program_->input_slots[i]].shape;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const auto symbol = dims[axis].symbol_index();
      const int64_t size = fed_[i]->shape()[axis];
      if (!symbol) continue;
      if (bound_[*symbol] && symbols_[*symbol] != size) {
        fail(ErrorCode::InvalidArgument,
             "input '{}' of shape {} has {} = {}, but before it {} was {}", name, to_string(dims),
             to_string(dims[axis]), size, to_string(dims[axis]), symbols_[*symbol]);
      }
      symbols_[*symbol] = size;
      bound_[*symbol] = true;
    }
    set_shape(program_->input_slots[i]);
  }
  bind_definitions();
  for (const Constraint& constraint : program_->constraints) constraint.check(symbols_);
}

bool Execution::is_known(const Dim& dim) const {
  return !dim.uses([&](size_t symbol) { return !bound_[symbol]; });
}

void Execution::bind_definitions() {
  for (size_t i = 0; i < symbols_.size(); ++i) {
    const auto& definition = program_->symbols[i].definition;
    if (bound_[i] || !definition || !is_known(*definition)) continue;
    symbols_[i] = definition->evaluate(symbols_);
    bound_[i] = true;
  }
}

void Execution::set_shape(size_t slot) {
  std::ranges::transform(program_->slots[slot].shape, shapes_[slot].begin(),
                         [&](const Dim& dim) { return dim.evaluate(symbols_); });
  operands_[slot].size = element_count(shapes_[slot]);
}

void Execution::set_shapes(const Program::Step& step) {
  for (const Constraint& constraint : step.constraints) constraint.check(symbols_);
  for (const size_t output : step.outputs) set_shape(output);
}

// A late step may have an output whose shape is not late, which the plans of its readers need.
void Execution::set_early_shapes(const Program::Step& step) {
  const auto known = [&](const Dim& dim) { return is_known(dim); };
  for (const size_t output : step.outputs) {
    if (std::ranges::all_of(program_->slots[output].shape, known)) set_shape(output);
  }
}

// Runs the shape rule again, now that the inputs' elements are known.
void Execution::find_sizes(const Program::Step& step) {
  std::vector<Value> values(step.inputs.size());
  std::vector<const Value*> inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!operands_[step.inputs[i]].present) continue;
    values[i] = constant_value(view_of(operands_[step.inputs[i]]));
    inputs[i] = &values[i];
  }
  const Inference inference(*step.op, inputs, step.attributes, nullptr);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    Shape shape;
    for (const Dim& dim : inference.outputs.at(i).shape) shape.push_back(dim.evaluate(symbols_));
    bind_late(step, i, shape);
  }
  bind_definitions();
}

void Execution::bind_late(const Program::Step& step, size_t output,
                          std::span<const int64_t> shape) {
  const Dims& dims = program_->slots[step.outputs[output]].shape;
  for (size_t axis = 0; axis < std::min(dims.size(), shape.size()); ++axis) {
    const auto symbol = dims[axis].symbol_index();
    if (!symbol || bound_[*symbol]) continue;
    symbols_[*symbol] = shape[axis];
    bound_[*symbol] = true;
  }
}

Call Execution::call_of(const Program::Step& step) {
  arguments_.clear();
  for (const size_t slot : step.inputs) arguments_.push_back(operands_[slot]);
  for (const size_t slot : step.outputs) arguments_.push_back(operands_[slot]);
  const std::span<const Operand> all = arguments_;
  return {all.first(step.inputs.size()), all.last(step.outputs.size()), step.attributes, symbols_,
          program_->threads};
}

// A whole gets its memory when the first of its parts is made.
void Execution::place(size_t index) {
  const Program::Slot& slot = program_->slots[index];
  if (offsets_[slot.root] == kUnplaced)
    offsets_[slot.root] = plan_.allocate(bytes_of(operands_[slot.root]));
  offsets_[index] = offsets_[slot.root] + slot.offset.evaluate(symbols_) * size_of(slot.type);
}

void Execution::plan() {
  bind_inputs();
  for (const Program::Step& step : program_->steps) {
    within(step, [&] { step.late ? set_early_shapes(step) : set_shapes(step); });
  }
  plan_.clear();
  std::ranges::fill(offsets_, kUnplaced);
  for (size_t i = 0; i < program_->steps.size(); ++i) {
    const Program::Step& step = program_->steps[i];
    if (!step.late) {
      for (const size_t output : step.outputs) {
        if (!step.op->view) place(output);
      }
      if (step.kernel.scratch) {
        within(step,
               [&] { scratch_offsets_[i] = plan_.allocate(step.kernel.scratch(call_of(step))); });
        plan_.release(scratch_offsets_[i]);
      }
    }
    for (const size_t slot : step.releases) {
      if (program_->slots[slot].home == Home::Arena) plan_.release(offsets_[slot]);
    }
  }
  planned_ = true;
}

void Execution::run_making_outputs(const Program::Step& step, Observer observer) {
  for (const Constraint& constraint : step.constraints) {
    if (is_known(constraint.actual) && is_known(constraint.bound)) constraint.check(symbols_);
  }
  std::vector<Tensor> results;
  Call call = call_of(step);
  call.outputs = {};
  call.results = &results;
  observer(step, call);
  for (size_t i = 0; i < step.outputs.size(); ++i) bind_late(step, i, results.at(i).shape());
  bind_definitions();
  set_shapes(step);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const size_t slot = step.outputs[i];
    if (results[i].type() != operands_[slot].type || results[i].shape() != shapes_[slot]) {
      fail(ErrorCode::Unsupported, "output {} is {}{}, but the model was compiled for {}{}", i,
           name_of(results[i].type()), to_string(results[i].shape()), name_of(operands_[slot].type),
           to_string(program_->slots[slot].shape));
    }
    held_[slot] = std::move(results[i]);
    operands_[slot].data = held_[slot].data();
  }
}

void Execution::run_into_outputs(size_t index, std::byte* arena, Observer observer) {
  const Program::Step& step = program_->steps[index];
  if (step.data_dependent) find_sizes(step);
  if (step.late) set_shapes(step);
  for (const size_t slot : step.outputs) {
    if (step.op->view) {
      operands_[slot].data = operands_[step.inputs[0]].data;
    } else if (step.late) {
      held_[slot] = Tensor(operands_[slot].type, shapes_[slot]);
      operands_[slot].data = held_[slot].data();
    } else {
      operands_[slot].data = arena + offsets_[slot];
    }
  }
  if (!step.op->view) {
    Call call = call_of(step);
    const auto late_scratch =
        step.late && step.kernel.scratch ? allocate_zeroed(step.kernel.scratch(call)) : nullptr;
    call.scratch = step.late ? late_scratch.get() : arena + scratch_offsets_[index];
    if (std::ranges::any_of(call.outputs, &Operand::size)) observer(step, call);
  }
}

void Execution::run_step(size_t index, std::byte* arena, Observer observer) {
  const Program::Step& step = program_->steps[index];
  step.op->makes_outputs || step.kernel.makes_outputs ? run_making_outputs(step, observer)
                                                      : run_into_outputs(index, arena, observer);
  for (const size_t slot : step.releases) {
    if (program_->slots[slot].home == Home::Heap) held_[slot] = {};
  }
}

void Execution::run() {
  run([](const Program::Step& step, const Call& call) { step.kernel.run(call); });
}

void Execution::run(Observer observer) {
  const FlushDenormals flush;
  has_results_ = false;
  for (size_t i = 0; i < fed_.size(); ++i) {
    if (!fed_[i])
      fail(ErrorCode::InvalidArgument, "input '{}' is missing", program_->inputs[i].name);
  }
  if (!planned_) plan();
  std::byte* arena = arena_.reserve(plan_.size());
  for (size_t i = 0; i < symbols_.size(); ++i) bound_[i] = bound_[i] && !program_->symbols[i].late;
  for (size_t i = 0; i < fed_.size(); ++i)
    operands_[program_->input_slots[i]].data = fed_[i]->data();
  for (size_t i = 0; i < program_->steps.size(); ++i) {
    within(program_->steps[i], [&] { run_step(i, arena, observer); });
  }
  // An output that is an input must not change when the caller reuses that input's memory.
  for (const size_t slot : program_->output_slots) {
    if (program_->slots[program_->slots[slot].root].home != Home::Input) continue;
    held_[slot] = view_of(operands_[slot]).clone();
    operands_[slot].data = held_[slot].data();
  }
  has_results_ = true;
}

Tensor Execution::fetch(std::string_view name) const {
  const size_t index = index_of(program_->outputs, name, "output");
  if (!has_results_)
    fail(ErrorCode::InvalidArgument, "there is no output '{}' until a run has succeeded", name);
  return view_of(operands_[program_->output_slots[index]]).clone();
}

}  // namespace tercel
