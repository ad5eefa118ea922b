// Builds a Hugging Face model, config.json and safetensors, into the IR.
#pragma once

#include <cstddef>

#include "ir/graph.h"

namespace tercel::hub {
class ModelFiles;
}

namespace tercel::hf {

enum class Head : uint8_t {
  /// The one that config.json names if it is listed here, and otherwise None.
  Declared,
  /// Outputs last_hidden_state, and pooler_output if the model has a pooler.
  None,
  /// Outputs start_logits and end_logits.
  QuestionAnswering,
  /// Outputs logits. Only for the padded layout.
  SequenceClassification,
  /// Outputs logits.
  TokenClassification,
};

enum class Layout : uint8_t {
  /// As in transformers: int64 [batch, sequence] inputs input_ids, attention_mask and, if the model
  /// has token types, token_type_ids.
  Padded,
  /// Sequences end to end: int32 [tokens] inputs input_ids, position_ids and token_type_ids, and
  /// `offsets`, where each sequence starts and the last one ends.
  Packed,
};

struct TextModel {
  Graph graph;
  size_t max_length;
  size_t vocabulary_size;
};

TextModel import_model(const hub::ModelFiles& files, Head head, Layout layout);

}  // namespace tercel::hf
