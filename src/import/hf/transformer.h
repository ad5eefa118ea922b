#pragma once

#include <string>

#include "base/json.h"
#include "import/hf/checkpoint.h"
#include "import/hf/import.h"
#include "ir/builder.h"

namespace tercel::hf {

/// The parts that architectures are written in. Each adds plain operators, which the passes fuse,
/// and takes its weights from the checkpoint by the name of its PyTorch module.
class Transformer {
 public:
  Transformer(const Json& settings, const Checkpoint& weights, Head wanted, Layout layout);

  const Json& config;
  const Checkpoint& checkpoint;
  const Head head;

  /// A positive integer of config.json.
  int64_t size(std::string_view key, int64_t fallback) const;

  /// Each declares the inputs that it reads. `embed_tokens` comes first.
  Value* embed_tokens(const std::string& module, int64_t vocabulary, int64_t width);
  Value* embed_token_types(const std::string& module, int64_t types, int64_t width);
  Value* embed_positions(const std::string& module, int64_t positions, int64_t width);

  Value* add(Value* a, Value* b);
  Value* linear(const std::string& module, Value* x, int64_t width);
  Value* layer_norm(const std::string& module, Value* x, double epsilon);
  /// `name` is a value of config.json, such as hidden_act. Null stands for GELU.
  Value* activate(const Json& name, Value* x);
  Value* apply(std::string_view unary_operator, Value* x);
  Value* attend(const std::string& module, Value* query, Value* key, Value* value, int64_t heads);
  /// The first token of each sequence of the padded layout.
  Value* first_tokens(Value* x);
  /// The logits of a classifier over the labels of config.json.
  Value* classify(const std::string& module, Value* x);

  void output(const std::string& name, Value* value);
  /// Adds the outputs of the heads that read each token and are alike in all architectures.
  void output_token_head(Value* hidden);

  TextModel finish() &&;

 private:
  Value* weight(const std::string& name, const Shape& shape);
  Value* token_input(const std::string& name);
  Value* embed(const std::string& module, Value* ids, int64_t count, int64_t width);

  Layout layout_;
  TextModel model_;
  Builder builder_;
  Dims tokens_;
  Value* bias_ = nullptr;
  Value* offsets_ = nullptr;
};

void build_bert(Transformer& model);
void build_distilbert(Transformer& model);

}  // namespace tercel::hf
