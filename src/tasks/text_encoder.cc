#include "tasks/text_encoder.h"

#include <numeric>

#include "engine/compile.h"
#include "import/hf/import.h"
#include "tercel/model.h"

namespace tercel {

struct TextEncoder::State {
  size_t max_length;
  size_t vocabulary_size;
  Model model;
};

TextEncoder::TextEncoder(const hub::ModelFiles& files, Head, const Options& options) {
  check_options(options);
  hf::TextModel imported = hf::import_model(files, hf::Head::QuestionAnswering, hf::Layout::Packed);
  state_ = std::make_unique<State>(State{imported.max_length, imported.vocabulary_size,
                                         Model(compile(std::move(imported.graph), options))});
}

TextEncoder::~TextEncoder() = default;

size_t TextEncoder::max_length() const { return state_->max_length; }
size_t TextEncoder::vocabulary_size() const { return state_->vocabulary_size; }
size_t TextEncoder::token_budget() const { return 768; }

std::vector<Tensor> TextEncoder::run(const PackedBatch& batch) const {
  std::vector<int32_t> positions(batch.ids.size());
  for (size_t i = 0; i + 1 < batch.offsets.size(); ++i) {
    std::iota(positions.begin() + batch.offsets[i], positions.begin() + batch.offsets[i + 1], 0);
  }
  std::vector<std::pair<std::string, Tensor>> inputs;
  for (const TensorInfo& input : state_->model.inputs()) {
    const std::vector<int32_t>& values = input.name == "input_ids"        ? batch.ids
                                         : input.name == "token_type_ids" ? batch.type_ids
                                         : input.name == "offsets"        ? batch.offsets
                                                                          : positions;
    inputs.emplace_back(input.name,
                        Tensor::view(ElementType::Int32, {std::ssize(values)}, values.data()));
  }
  return state_->model.run(inputs);
}

}  // namespace tercel
