#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/text_encoder.h"
#include "tercel/model.h"

namespace tercel {

/// Runs packed batches on an encoder that was exported for padded ones, a sequence at a time. Its
/// inputs and outputs are known by the names that transformers and Google's BERT give them.
class ExportedEncoder {
 public:
  /// `name` is for messages. Throws if an input or output of a question-answering model is missing.
  ExportedEncoder(Model model, std::string name);

  /// The length that every sequence is padded to, if the export has one.
  std::optional<size_t> fixed_length() const { return fixed_length_; }

  /// As TextEncoder::run.
  std::vector<Tensor> run(const PackedBatch& batch) const;

 private:
  enum class Role : uint8_t { Ids, TypeIds, Mask, Positions, Label };

  Role role_of(const TensorInfo& input) const;
  size_t find_output(std::string_view part, std::string_view alias) const;

  Model model_;
  std::string name_;
  /// One for each input.
  std::vector<Role> roles_;
  /// The places among the model's outputs of those that `run` returns.
  std::vector<size_t> outputs_;
  std::optional<size_t> fixed_length_;
};

}  // namespace tercel
