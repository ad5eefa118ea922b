#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/options.h"
#include "tercel/tensor.h"

namespace tercel {

namespace hub {
class ModelFiles;
}

/// Token sequences laid end to end, with no padding.
struct PackedBatch {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;
  /// Sequence i is the tokens [offsets[i], offsets[i + 1]).
  std::vector<int32_t> offsets{0};
};

/// A transformer encoder for packed batches, from safetensors or an ONNX export. A sequence's
/// result is the same bit for bit whatever else is in its batch. Safe to share between threads.
class TextEncoder {
 public:
  /// What the task reads from the model.
  enum class Head {
    /// Two float32 outputs of shape [tokens]: the start logits and the end logits.
    QuestionAnswering,
  };

  /// Throws if the model has no such head.
  TextEncoder(const hub::ModelFiles& files, Head head, const Options& options);
  ~TextEncoder();

  /// The most tokens in one sequence.
  size_t max_length() const;
  /// Token ids must be below this.
  size_t vocabulary_size() const;
  /// The number of tokens at which a batch is best closed: more would only take more memory.
  size_t token_budget() const;

  std::vector<Tensor> run(const PackedBatch& batch) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
