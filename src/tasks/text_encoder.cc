#include "tasks/text_encoder.h"

#include <numeric>

#include "base/json.h"
#include "engine/compile.h"
#include "engine/load.h"
#include "hub/model_files.h"
#include "import/hf/import.h"
#include "tasks/exported_encoder.h"
#include "tercel/model.h"

namespace tercel {

struct TextEncoder::State {
  size_t max_length = SIZE_MAX;
  size_t vocabulary_size = SIZE_MAX;
  /// One of the two is set.
  std::optional<Model> packed;
  std::optional<ExportedEncoder> exported;
};

TextEncoder::TextEncoder(const hub::ModelFiles& files, Head, const Options& options)
    : state_(std::make_unique<State>()) {
  check_options(options);
  bool packed = false;
  Graph graph = load_graph(files, [&] {
    hf::TextModel imported =
        hf::import_model(files, hf::Head::QuestionAnswering, hf::Layout::Packed);
    *state_ = {imported.max_length, imported.vocabulary_size};
    packed = true;
    return std::move(imported.graph);
  });
  Model model(compile(std::move(graph), options));
  if (packed) {
    state_->packed = std::move(model);
    return;
  }
  state_->exported.emplace(std::move(model), files.name());
  // Without these limits, an id or a position past its table is still an error in the run.
  const auto path = files.find("config.json");
  const Json config = path ? Json::read(*path) : Json();
  const auto limit = [&](std::string_view key) -> size_t {
    return config[key].is_null() ? SIZE_MAX : config[key].integer(1);
  };
  state_->max_length = state_->exported->fixed_length().value_or(limit("max_position_embeddings"));
  state_->vocabulary_size = limit("vocab_size");
}

TextEncoder::~TextEncoder() = default;

size_t TextEncoder::max_length() const { return state_->max_length; }
size_t TextEncoder::vocabulary_size() const { return state_->vocabulary_size; }
size_t TextEncoder::token_budget() const { return 768; }

std::vector<Tensor> TextEncoder::run(const PackedBatch& batch) const {
  if (state_->exported) return state_->exported->run(batch);
  std::vector<int32_t> positions(batch.ids.size());
  for (size_t i = 0; i + 1 < batch.offsets.size(); ++i) {
    std::iota(positions.begin() + batch.offsets[i], positions.begin() + batch.offsets[i + 1], 0);
  }
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (const TensorInfo& input : state_->packed->inputs()) {
    const std::vector<int32_t>& values = input.name == "input_ids"        ? batch.ids
                                         : input.name == "token_type_ids" ? batch.type_ids
                                         : input.name == "offsets"        ? batch.offsets
                                                                          : positions;
    inputs.emplace_back(input.name,
                        Tensor::view(ElementType::Int32, {std::ssize(values)}, values.data()));
  }
  return state_->packed->run(inputs);
}

}  // namespace tercel
