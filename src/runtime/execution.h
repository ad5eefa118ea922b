#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/arena.h"
#include "runtime/program.h"

namespace tercel {

/// One caller's runs of a Program. New input shapes bind the symbols and lay out the arena again;
/// a run with the shapes of the last one only calls the kernels.
class Execution {
 public:
  /// Takes the place of calling a step's kernel, to time it or to look at what it reads and writes.
  using Observer = FunctionRef<void(const Program::Step&, const Call&)>;

  explicit Execution(std::shared_ptr<const Program> program);

  const Program& program() const { return *program_; }
  void feed(std::string_view name, Tensor tensor);
  void forget_inputs();
  void run();
  void run(Observer observer);
  /// A copy of an output of the last run.
  Tensor fetch(std::string_view name) const;
  size_t arena_capacity() const { return arena_.capacity(); }

 private:
  void bind_inputs();
  bool is_known(const Dim& dim) const;
  void bind_definitions();
  void place(size_t index);
  void plan();
  void set_shape(size_t slot);
  void set_shapes(const Program::Step& step);
  void set_early_shapes(const Program::Step& step);
  void find_sizes(const Program::Step& step);
  void bind_late(const Program::Step& step, size_t output, std::span<const int64_t> shape);
  void run_making_outputs(const Program::Step& step, Observer observer);
  void run_into_outputs(size_t index, std::byte* arena, Observer observer);
  Call call_of(const Program::Step& step);
  void run_step(size_t index, std::byte* arena, Observer observer);

  std::shared_ptr<const Program> program_;
  std::vector<std::optional<Tensor>> fed_;
  bool planned_ = false;
  bool has_results_ = false;

  std::vector<int64_t> symbols_;
  std::vector<bool> bound_;
  ArenaPlan plan_;
  Arena arena_;
  std::vector<size_t> scratch_offsets_;  // By step.

  // By slot.
  std::vector<Shape> shapes_;
  std::vector<Operand> operands_;
  std::vector<size_t> offsets_;
  std::vector<Tensor> held_;

  std::vector<Operand> arguments_;  // Of the current call.
};

}  // namespace tercel
