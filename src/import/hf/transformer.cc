#include "import/hf/transformer.h"

#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "ops/operators.h"

namespace tercel::hf {

using enum ElementType;

Transformer::Transformer(const Json& settings, const Checkpoint& weights, Head wanted,
                         Layout layout)
    : config(settings),
      checkpoint(weights),
      head(wanted),
      layout_(layout),
      model_{Graph(operators())},
      builder_(model_.graph) {}

int64_t Transformer::size(std::string_view key, int64_t fallback) const {
  return config[key].is_null() ? fallback : config[key].integer(1, INT32_MAX);
}

Value* Transformer::weight(const std::string& name, const Shape& shape) {
  return model_.graph.add_constant(checkpoint.get(name, shape), name);
}

Value* Transformer::token_input(const std::string& name) {
  return model_.graph.add_input(name, layout_ == Layout::Packed ? Int32 : Int64, tokens_);
}

// A table stays in the file, in its own type. Only the rows that are looked up are ever read.
Value* Transformer::embed(const std::string& module, Value* ids, int64_t count, int64_t width) {
  builder_.set_name(module);
  return builder_.cast(
      builder_.add("Gather", {weight(module + ".weight", {count, width}), ids}, {{"from_end", 0}}),
      Float32);
}

Value* Transformer::embed_tokens(const std::string& module, int64_t vocabulary, int64_t width) {
  Graph& graph = model_.graph;
  model_.vocabulary_size = vocabulary;
  tokens_ = layout_ == Layout::Packed ? Dims{graph.symbol("tokens")}
                                      : Dims{graph.symbol("batch"), graph.symbol("sequence")};
  Value* ids = token_input("input_ids");
  if (layout_ == Layout::Packed) {
    offsets_ = graph.add_input("offsets", Int32, {graph.symbol("boundaries")});
  } else {
    builder_.set_name("attention_mask");
    Value* kept = builder_.cast(builder_.cast(token_input("attention_mask"), Bool), Float32);
    Value* masked = builder_.add("Sub", {builder_.scalar(1), kept});
    bias_ = builder_.reshape(builder_.add("Mul", {masked, builder_.scalar(-FLT_MAX)}),
                             {tokens_[0], 1, 1, tokens_[1]});
  }
  return embed(module, ids, vocabulary, width);
}

Value* Transformer::embed_token_types(const std::string& module, int64_t types, int64_t width) {
  return embed(module, token_input("token_type_ids"), types, width);
}

Value* Transformer::embed_positions(const std::string& module, int64_t positions, int64_t width) {
  model_.max_length = positions;
  if (layout_ == Layout::Packed)
    return embed(module, token_input("position_ids"), positions, width);
  model_.graph.add_constraint(
      {Constraint::Relation::AtMost, tokens_[1], positions, "the sequence length"});
  return embed(module, builder_.add("Iota", {}, {{"shape", Dims{tokens_[1]}}}), positions, width);
}

Value* Transformer::add(Value* a, Value* b) { return builder_.add("Add", {a, b}); }

Value* Transformer::linear(const std::string& module, Value* x, int64_t width) {
  builder_.set_name(module);
  Value* matrix =
      builder_.cast(weight(module + ".weight", {width, *x->shape.back().constant()}), Float32);
  Value* bias = builder_.cast(weight(module + ".bias", {width}), Float32);
  return add(builder_.add("MatMul", {x, matrix}, {{"transposed", 1}}), bias);
}

Value* Transformer::layer_norm(const std::string& module, Value* x, double epsilon) {
  builder_.set_name(module);
  const Shape shape{*x->shape.back().constant()};
  Value* scale = builder_.cast(weight(module + ".weight", shape), Float32);
  Value* bias = builder_.cast(weight(module + ".bias", shape), Float32);
  return builder_.add("LayerNorm", {x, scale, bias}, {{"epsilon", epsilon}});
}

Value* Transformer::activate(const Json& name, Value* x) {
  static const std::map<std::string, std::string_view> kOperators{{"gelu", "Gelu"},
                                                                  {"gelu_python", "Gelu"},
                                                                  {"gelu_new", "GeluTanh"},
                                                                  {"gelu_fast", "GeluTanh"},
                                                                  {"gelu_pytorch_tanh", "GeluTanh"},
                                                                  {"relu", "Relu"},
                                                                  {"silu", "Silu"},
                                                                  {"swish", "Silu"},
                                                                  {"tanh", "Tanh"}};
  const auto found = kOperators.find(name.string_or("gelu"));
  if (found == kOperators.end())
    name.reject("gelu, gelu_new, gelu_fast, gelu_pytorch_tanh, relu, silu, swish or tanh");
  return apply(found->second, x);
}

Value* Transformer::apply(std::string_view unary_operator, Value* x) {
  return builder_.add(unary_operator, {x});
}

Value* Transformer::attend(const std::string& module, Value* query, Value* key, Value* value,
                           int64_t heads) {
  builder_.set_name(module);
  const int64_t width = *query->shape.back().constant();
  if (width % heads != 0) {
    fail(ErrorCode::InvalidFile, "{}: a width of {} does not divide into {} heads", config.place(),
         width, heads);
  }
  return builder_.add("Attention", {query, key, value, bias_, offsets_},
                      {{"heads", heads}, {"scale", 1 / std::sqrt(width / heads)}});
}

Value* Transformer::first_tokens(Value* x) {
  if (layout_ == Layout::Packed) fail(ErrorCode::Unsupported, "this head needs the padded layout");
  return builder_.add("Gather", {x, builder_.integer(0)}, {{"axis", 1}});
}

Value* Transformer::classify(const std::string& module, Value* x) {
  const int64_t labels = std::ssize(config["id2label"].members());
  return linear(module, x, labels > 0 ? labels : size("num_labels", 2));
}

void Transformer::output(const std::string& name, Value* value) {
  model_.graph.add_output(name, value);
}

void Transformer::output_token_head(Value* hidden) {
  if (head == Head::None) output("last_hidden_state", hidden);
  if (head == Head::TokenClassification) output("logits", classify("classifier", hidden));
  if (head != Head::QuestionAnswering) return;
  Value* logits = linear("qa_outputs", hidden, 2);
  output("start_logits", builder_.add("Gather", {logits, builder_.integer(0)}, {{"axis", -1}}));
  output("end_logits", builder_.add("Gather", {logits, builder_.integer(1)}, {{"axis", -1}}));
}

TextModel Transformer::finish() && { return std::move(model_); }

}  // namespace tercel::hf
