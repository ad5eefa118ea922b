// Attention, and the operators around it in a decoder.
#include <array>
#include <cmath>

#include "import/onnx/rows/heads.h"
#include "import/onnx/subgraph.h"

namespace tercel::onnx {
namespace {

constexpr double kMasked = -HUGE_VAL;

Term explicit_mask(OnnxNode& node, const Term& key) {
  const Term given = Term(node, 3).leading(1);
  const Term mask = given.type() == ElementType::Bool ? key.like(0).where(given, kMasked)
                                                      : given.cast(key.type());
  if (mask.dim(-1) == key.dim(2)) return mask;
  // A short mask hides the keys that it does not reach.
  const Dims before(mask.rank());
  Dims after = before;
  after.back() = max(key.dim(2) - mask.dim(-1), 0);
  return mask.apply("Pad", {{"before", before}, {"after", after}, {"value", kMasked}});
}

/// All that hides keys from queries, or null. `key` includes the past ones.
Value* attention_bias(OnnxNode& node, const Term& query, const Term& key) {
  Value* bias = node.has(3) ? explicit_mask(node, key).value() : nullptr;
  const auto allow = [&](const Term& allowed) { bias = hiding(bias, allowed, key.like(kMasked)); };
  const Term keys = Term::iota(node, {key.dim(2)});
  Term offset = keys.like(node.has(4) ? Term(node, 4).dim(2) : Dim(0));
  if (node.has(6)) {
    if (node.has(4)) fail(ErrorCode::InvalidArgument, "nonpad_kv_seqlen cannot go with past keys");
    const Term lengths = Term(node, 6).reshape({query.dim(0), 1, 1, 1});
    allow(keys < lengths);
    offset = lengths - query.dim(2);
  }
  const Term ahead = keys - (Term::iota(node, {query.dim(2), 1}) + offset);
  const int64_t left = node.integer("left_window_size", -1);
  const int64_t right = node.integer("right_window_size", -1);
  if (left < -1 || right < -1)
    fail(ErrorCode::InvalidArgument, "a window's size must be -1 or more");
  if (left >= 0) allow(ahead > Dim(-left - 1));
  if (right >= 0) allow(ahead.combine("LessOrEqual", Dim(right)));
  if (node.flag("is_causal")) allow(ahead < 1);
  return bias;
}

/// `y`, with zeros for each query from which the bias hides every key.
Term without_blind_queries(OnnxNode& node, const Term& y, Value* bias) {
  if (!node.has(3) && !node.has(6) && node.integer("left_window_size", -1) < 0) return y;
  return y.like(0).where(Term(node, bias).reduce("max", {-1}).combine("Equal", kMasked), y);
}

Outputs attention(OnnxNode& node) {
  const bool merged = node.input(0)->rank() == 3;
  const auto heads_of = [&](int index, const char* attribute) {
    const int64_t heads = node.integer(attribute, 0);
    return merged ? split_heads(Term(node, index), heads) : Term(node, index).with_rank(4, 4);
  };
  if (node.has(4) != node.has(5))
    fail(ErrorCode::InvalidArgument, "past keys and values must come together");
  const Term query = heads_of(0, "q_num_heads");
  const Term key = with_past(node, node.optional_input(4), heads_of(1, "kv_num_heads"));
  const Term value = with_past(node, node.optional_input(5), heads_of(2, "kv_num_heads"));
  Value* bias = attention_bias(node, query, key);
  const ElementType type = query.type();
  const double scale =
      node.has_attribute("scale") ? node.number("scale") : attention_scale(node, query);
  const double cap = node.number("softcap", 0);
  const ElementType precision = node.has_attribute("softmax_precision")
                                    ? element_type(node.integer("softmax_precision"))
                                    : type;
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3)
    fail(ErrorCode::InvalidArgument, "qk_matmul_output_mode must be from 0 to 3, got {}", shown);
  const auto outputs = [&](const Term& y, Value* scores) {
    return Outputs{(merged ? merge_heads(y) : y).value(), key.value(), value.value(), scores};
  };

  if (type == ElementType::Float32 && precision == type && cap <= 0 && !node.wants(3)) {
    const Term y =
        split_heads(attend(node, query, key, value, bias, scale), node.known(query.dim(1)));
    return outputs(without_blind_queries(node, y, bias), nullptr);
  }
  // Scaling both factors keeps their product within the range of float16.
  const double root = std::sqrt(std::abs(scale));
  const Term scores =
      (query * std::copysign(root, scale))
          .combine("MatMul", (repeat_heads(key, query.dim(1)) * root).move_axis(2, 3));
  const Term capped = cap > 0 ? (scores / cap).apply("Tanh") * cap : scores;
  const Term biased = capped.plus(bias);
  const Term weights = without_blind_queries(
      node, biased.cast(precision).apply("Softmax", {{"axis", 3}}).cast(type), bias);
  return outputs(weights.combine("MatMul", repeat_heads(value, query.dim(1))),
                 std::array{scores, capped, biased, weights}.at(shown).value());
}

/// Turns pairs among the first elements of each head. The tables are [batch, length, pairs].
Term rotated(OnnxNode& node, const Term& x, Term cosine, Term sine) {
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim width = given != 0 ? given : x.dim(3);
  const Dim half = floor_divide(width, 2);
  const bool interleaved = node.flag("interleaved");
  const auto shaped = [&](const Dims& front, const Dim& members) {
    return joined(front, interleaved ? Dims{half, members} : Dims{members, half});
  };
  for (Term* table : {&cosine, &sine}) {
    *table = table->reshape(shaped({table->with_rank(3, 3).dim(0), 1, table->dim(1)}, 1));
  }
  const int64_t axis = interleaved ? 4 : 3;
  const Term pairs = x.slice(3, 0, width).reshape(shaped(x.dims(0, 3), 2));
  const Term real = pairs.slice(axis, 0, 1);
  const Term imaginary = pairs.slice(axis, 1, 1);
  const Term turned = (real * cosine - imaginary * sine)
                          .concat(real * sine + imaginary * cosine, axis)
                          .reshape(joined(x.dims(0, 3), {width}));
  return width == x.dim(3) ? turned : turned.concat(x.slice(3, width, x.dim(3) - width), 3);
}

/// The tables are input `tables` and the next, by position unless `positions` is null.
Term rotate(OnnxNode& node, int64_t heads, int tables, Value* positions) {
  const auto rows = [&](int table) {
    return positions
               ? Term(node, node.add("Gather", {node.input(table), positions}, {{"from_end", 0}}))
               : Term(node, table);
  };
  const Term x = Term(node, 0).with_rank(3, 4);
  const Term y =
      rotated(node, x.rank() == 3 ? split_heads(x, heads) : x, rows(tables), rows(tables + 1));
  return x.rank() == 3 ? merge_heads(y) : y;
}

Outputs rotary_embedding(OnnxNode& node) {
  return rotate(node, node.integer("num_heads", 0), 1, node.optional_input(3));
}

Outputs microsoft_rotary_embedding(OnnxNode& node) {
  if (node.flag("is_packed_batching") || node.number("scale", 1) != 1) {
    fail(ErrorCode::Unsupported, "is_packed_batching and scale are not supported");
  }
  const Term x(node, 0);
  Term positions(node, 1);
  // A single number is the position of the first token.
  if (positions.rank() < 2) positions = Term::iota(node, {1, x.dim(-2)}) + positions.reshape({});
  int64_t heads = node.integer("num_heads", 0);
  if (heads == 0) heads = node.known(floor_divide(x.dim(-1), Term(node, 2).dim(1) * 2));
  return rotate(node, heads, 2, positions.value());
}

Outputs causal_convolution(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(3, 3);
  const Term weight(node, 1);
  const int64_t dilation = positive(node, "dilation", 1);
  const Dims state{x.dim(0), x.dim(1), (weight.dim(2) - 1) * dilation};
  const Term all = node.has(3) ? Term(node, 3).reshape(state).concat(x, 2) : x.pad(2, state[2], 0);
  // One more position lets an empty input through the convolution.
  const Term longer = all.pad(2, 0, x.dim(2).constant() > 0 ? 0 : 1);
  Term y(node,
         node.add("Conv", {longer.move_axis(1, 2).value(), weight.value(), node.optional_input(2)},
                  {{"dilations", Integers{dilation}}, {"groups", node.known(weight.dim(0))}}));
  if (choice(node, "activation", {"none", "silu", "swish"}) != 0) y = y.apply("Silu");
  return {y.move_axis(2, 1).slice(2, 0, x.dim(2)).value(),
          all.slice(2, x.dim(2), state[2]).value()};
}

/// The inputs of LinearAttention as float32, split into heads.
struct LinearHeads {
  /// The state after one position, and the output there.
  Values step(Subgraph& body, Value* position, Term state) const {
    // The queries that share a head of the state become its rows.
    const auto rows = [&](const Term& all, const Dim& heads) {
      const Term x =
          Term(body.builder(), body.capture(all.value())).gather({body.builder(), position}, 2);
      return x.reshape({x.dim(0), heads, floor_divide(x.dim(1), heads), x.dim(2)});
    };
    const Dims shape = state.shape();
    if (decay) state = state * rows(*decay, shape[1]).apply("Exp").move_axis(2, 3);
    const Term keys = rows(key, shape[1]);
    Term change = rows(value, shape[1]);
    if (beta)
      change =
          rows(*beta, beta->dim(1) == 1 ? 1 : shape[1]) * (change - keys.combine("MatMul", state));
    state = (state + keys.move_axis(2, 3) * change).reshape(shape);
    return {state.value(), rows(query, shape[1]).combine("MatMul", state).value()};
  }

  Term query;
  Term key;
  Term value;
  std::optional<Term> decay;
  std::optional<Term> beta;
};

LinearHeads linear_heads(OnnxNode& node) {
  const auto split = [&](int index, int64_t heads) {
    return split_heads(Term(node, index).cast(ElementType::Float32), heads);
  };
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t value_heads = node.integer("v_num_heads", 0);
  const int64_t count = value_heads != 0 ? value_heads : key_heads;
  const Term query = split(0, node.integer("q_num_heads"));
  LinearHeads heads{value_heads != 0 ? repeat_heads(query, count) : query,
                    repeat_heads(split(1, key_heads), count), split(2, count)};
  const size_t rule = choice(node, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  if (rule < 2) heads.decay = split(4, count);
  if (rule % 2 == 0) heads.beta = split(5, node.known(Term(node, 5).dim(2)) == 1 ? 1 : count);
  return heads;
}

Outputs linear_attention(OnnxNode& node) {
  node.ignore("chunk_size");
  const LinearHeads heads = linear_heads(node);
  const Term& query = heads.query;
  const Dims shape{query.dim(0), heads.value.dim(1), query.dim(3), heads.value.dim(3)};
  const Term first =
      node.has(3) ? Term(node, 3).cast(query.type()).reshape(shape) : query.like(0).expand(shape);
  const Values results = add_loop(node.scope(), node, node.integer_value(query.dim(2)), nullptr,
                                  {first.value()}, [&](Subgraph& body, const Values& given) {
                                    const Values next =
                                        heads.step(body, given[0], {body.builder(), given[2]});
                                    Values outputs{given[1], next[0], next[1]};
                                    if (node.wants(2)) outputs.push_back(next[0]);
                                    return outputs;
                                  });
  const auto by_batch = [&](Value* stack, const Dims& each) {
    return Term(node, stack).reshape(joined({query.dim(2)}, each)).move_axis(0, 1);
  };
  const Term y =
      by_batch(results[1], {query.dim(0), query.dim(1) * shape[3]}) * attention_scale(node, query);
  const ElementType state_type = node.input(node.has(3) ? 3 : 0)->type;
  return {y.cast(node.input(0)->type).value(), node.cast(results[0], state_type),
          node.wants(2) ? by_batch(results[2], shape).cast(state_type).value() : nullptr};
}

}  // namespace

std::vector<Row> attention_rows() {
  return {
      {"Attention", attention},
      {"CausalConvWithState", causal_convolution},
      {"LinearAttention", linear_attention},
      {"RotaryEmbedding", rotary_embedding},
      {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding},
  };
}

}  // namespace tercel::onnx
