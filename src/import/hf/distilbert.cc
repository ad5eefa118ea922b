#include "import/hf/transformer.h"

namespace tercel::hf {

void build_distilbert(Transformer& model) {
  constexpr double kEpsilon = 1e-12;
  const int64_t width = model.size("dim", 768);
  const int64_t layers = model.size("n_layers", 6);

  Value* x =
      model.embed_tokens("embeddings.word_embeddings", model.size("vocab_size", 30522), width);
  x = model.add(x, model.embed_positions("embeddings.position_embeddings",
                                         model.size("max_position_embeddings", 512), width));
  x = model.layer_norm("embeddings.LayerNorm", x, kEpsilon);

  const auto layer_name = [](int64_t i) { return "transformer.layer." + std::to_string(i) + "."; };
  for (int64_t i = 0; i < layers; ++i) {
    const std::string layer = layer_name(i);
    Value* query = model.linear(layer + "attention.q_lin", x, width);
    Value* key = model.linear(layer + "attention.k_lin", x, width);
    Value* value = model.linear(layer + "attention.v_lin", x, width);
    Value* y = model.attend(layer + "attention", query, key, value, model.size("n_heads", 12));
    y = model.linear(layer + "attention.out_lin", y, width);
    x = model.layer_norm(layer + "sa_layer_norm", model.add(y, x), kEpsilon);

    y = model.linear(layer + "ffn.lin1", x, model.size("hidden_dim", 3072));
    y = model.linear(layer + "ffn.lin2", model.activate(model.config["activation"], y), width);
    x = model.layer_norm(layer + "output_layer_norm", model.add(y, x), kEpsilon);
  }
  model.checkpoint.expect_none(layer_name(layers));

  model.output_token_head(x);
  if (model.head == Head::SequenceClassification) {
    Value* pooled =
        model.apply("Relu", model.linear("pre_classifier", model.first_tokens(x), width));
    model.output("logits", model.classify("classifier", pooled));
  }
}

}  // namespace tercel::hf
