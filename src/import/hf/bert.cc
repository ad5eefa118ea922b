#include "import/hf/transformer.h"

namespace tercel::hf {

void build_bert(Transformer& model) {
  const Json& config = model.config;
  if (const Json type = config["position_embedding_type"];
      type.string_or("absolute") != "absolute") {
    type.reject("\"absolute\"");
  }
  const int64_t width = model.size("hidden_size", 768);
  const int64_t layers = model.size("num_hidden_layers", 12);
  const double epsilon = config["layer_norm_eps"].number_or(1e-12);

  Value* x =
      model.embed_tokens("embeddings.word_embeddings", model.size("vocab_size", 30522), width);
  x = model.add(x, model.embed_token_types("embeddings.token_type_embeddings",
                                           model.size("type_vocab_size", 2), width));
  x = model.add(x, model.embed_positions("embeddings.position_embeddings",
                                         model.size("max_position_embeddings", 512), width));
  x = model.layer_norm("embeddings.LayerNorm", x, epsilon);

  const auto layer_name = [](int64_t i) { return "encoder.layer." + std::to_string(i) + "."; };
  for (int64_t i = 0; i < layers; ++i) {
    const std::string layer = layer_name(i);
    Value* query = model.linear(layer + "attention.self.query", x, width);
    Value* key = model.linear(layer + "attention.self.key", x, width);
    Value* value = model.linear(layer + "attention.self.value", x, width);
    Value* y = model.attend(layer + "attention.self", query, key, value,
                            model.size("num_attention_heads", 12));
    y = model.linear(layer + "attention.output.dense", y, width);
    x = model.layer_norm(layer + "attention.output.LayerNorm", model.add(y, x), epsilon);

    y = model.linear(layer + "intermediate.dense", x, model.size("intermediate_size", 3072));
    y = model.linear(layer + "output.dense", model.activate(config["hidden_act"], y), width);
    x = model.layer_norm(layer + "output.LayerNorm", model.add(y, x), epsilon);
  }
  model.checkpoint.expect_none(layer_name(layers));

  model.output_token_head(x);
  const auto pooled = [&] {
    return model.apply("Tanh", model.linear("pooler.dense", model.first_tokens(x), width));
  };
  if (model.head == Head::SequenceClassification) {
    model.output("logits", model.classify("classifier", pooled()));
  } else if (model.head == Head::None && model.checkpoint.has("pooler.dense.weight")) {
    model.output("pooler_output", pooled());
  }
}

}  // namespace tercel::hf
