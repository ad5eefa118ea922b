#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tercel/options.h"
#include "tercel/tensor.h"

namespace tercel {

class Execution;
class Program;

/// An input or an output of a model.
struct TensorInfo {
  std::string name;
  ElementType type;
  /// Each dimension is a size, or the name of one that the inputs decide, such as "batch".
  std::vector<std::variant<int64_t, std::string>> shape;
};

/// A compiled model. It is immutable: copies share it, and any number of threads may use it.
class Model {
 public:
  /// `model` is a folder or a Hugging Face name (`org/name`).
  explicit Model(const std::string& model, const Options& options = {});
  explicit Model(std::shared_ptr<const Program> program);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// One run, on a Runner that the model keeps for later calls. The results are in the order of
  /// `outputs`.
  std::vector<Tensor> run(const std::vector<std::pair<std::string, Tensor>>& inputs) const;

 private:
  friend class Runner;
  struct State;
  std::shared_ptr<State> state_;
};

/// Runs a model. It owns the memory of one run, so each thread needs its own.
class Runner {
 public:
  explicit Runner(const Model& model);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  /// Sets an input for this and later runs. The elements are shared, not copied.
  void feed(std::string_view name, Tensor tensor);
  /// Runs the model on the inputs fed.
  void predict();
  /// An output of the last run. Later runs never change a tensor that the caller still holds.
  Tensor fetch(std::string_view name) const;

 private:
  std::unique_ptr<Execution> execution_;
};

}  // namespace tercel
