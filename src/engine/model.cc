#include "tercel/model.h"

#include <list>
#include <mutex>

#include "engine/compile.h"
#include "runtime/execution.h"

namespace tercel {

namespace {

std::shared_ptr<const Program> load(const std::string& model, const Options& options) {
  check_options(options);
  return compile(load_graph(model), options);
}

}  // namespace

struct Model::State {
  explicit State(std::shared_ptr<const Program> compiled) : program(std::move(compiled)) {}

  const std::shared_ptr<const Program> program;
  std::mutex mutex;
  std::list<Execution> idle;
};

Model::Model(const std::string& model, const Options& options) : Model(load(model, options)) {}
Model::Model(std::shared_ptr<const Program> program)
    : state_(std::make_shared<State>(std::move(program))) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->program->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return state_->program->outputs; }

std::vector<Tensor> Model::run(const std::vector<std::pair<std::string, Tensor>>& inputs) const {
  std::list<Execution> taken;
  if (const std::scoped_lock lock(state_->mutex); !state_->idle.empty()) {
    taken.splice(taken.begin(), state_->idle, state_->idle.begin());
  }
  Execution& execution = taken.empty() ? taken.emplace_back(state_->program) : taken.front();
  for (const auto& [name, tensor] : inputs) execution.feed(name, tensor);
  execution.run();
  std::vector<Tensor> results;
  for (const TensorInfo& output : outputs()) results.push_back(execution.fetch(output.name));
  execution.forget_inputs();

  const std::scoped_lock lock(state_->mutex);
  state_->idle.splice(state_->idle.begin(), taken);
  return results;
}

Runner::Runner(const Model& model)
    : execution_(std::make_unique<Execution>(model.state_->program)) {}
Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

void Runner::feed(std::string_view name, Tensor tensor) {
  execution_->feed(name, std::move(tensor));
}
void Runner::predict() { execution_->run(); }
Tensor Runner::fetch(std::string_view name) const { return execution_->fetch(name); }

}  // namespace tercel
