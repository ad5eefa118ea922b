// The fused operators that ONNX Runtime's optimisers write. Each is taken apart again, and the
// passes fuse the parts in their own way.
#include <cmath>

#include "import/onnx/rows/heads.h"
#include "import/onnx/rows/quantized.h"

namespace tercel::onnx {
namespace {

constexpr double kEpsilon = 1e-12;

/// Where a mask of lengths, of ends and then starts, or of ones and zeros lets a query see a key.
Term visible_keys(OnnxNode& node, const Term& mask, const Dim& batch, const Dim& keys) {
  if (mask.with_rank(1, 3).rank() == 2) return mask.unsqueeze(1).unsqueeze(1) > 0;
  if (mask.rank() == 3) return mask.unsqueeze(1) > 0;
  const Term bounds = mask.cast(ElementType::Int64).leading(4);
  const Term positions = Term::iota(node, {keys});
  if (mask.dim(0) != batch * 2) return positions < bounds.reshape({batch, 1, 1, 1});
  return (positions < bounds.slice(0, 0, batch))
      .combine("And", positions + 1 > bounds.slice(0, batch, batch));
}

/// The output, and the keys and values, which include the past ones.
Outputs masked_attention(OnnxNode& node, const Term& query, const Term& key, const Term& value,
                         Value* mask, Value* bias) {
  const Term penalty = query.like(node.number("mask_filter_value", -10000));
  if (mask)
    bias = hiding(bias, visible_keys(node, {node, mask}, query.dim(0), key.dim(2)), penalty);
  if (node.flag("unidirectional")) {
    const Term ends = Term::iota(node, {query.dim(2), 1}) + (key.dim(2) - query.dim(2) + 1);
    bias = hiding(bias, Term::iota(node, {key.dim(2)}) < ends, query.like(-HUGE_VAL));
  }
  return {attend(node, query, key, value, bias, attention_scale(node, query)).value(), key.value(),
          value.value()};
}

/// `projected` has the queries, keys and values side by side. `past` stacks the keys and values.
Outputs self_attention(OnnxNode& node, const Term& projected, Value* mask, Value* past,
                       Value* bias) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer")) {
    fail(ErrorCode::Unsupported, "do_rotary and past_present_share_buffer are not supported");
  }
  node.ignore("rotary_embedding_dim");
  const Integers listed = node.integers("qkv_hidden_sizes");
  const Dims widths = listed.empty() ? Dims(3, floor_divide(projected.dim(2), 3))
                                     : Dims(listed.begin(), listed.end());
  require_length("qkv_hidden_sizes", widths.size(), 3);
  const Term all = projected.requiring(projected.dim(2), widths[0] + widths[1] + widths[2],
                                       "the weights' width");
  const auto part = [&](const Dim& start, const Dim& width) {
    return split_heads(all.slice(2, start, width), node.integer("num_heads"));
  };
  const auto earlier = [&](int64_t index) {
    return past ? node.add("Gather", {past, node.integer_value(index)}) : nullptr;
  };
  const Term key = with_past(node, earlier(0), part(widths[0], widths[1]));
  const Term value = with_past(node, earlier(1), part(widths[0] + widths[1], widths[2]));
  return {masked_attention(node, part(0, widths[0]), key, value, mask, bias)[0],
          node.wants(1) ? key.unsqueeze(0).concat(value.unsqueeze(0), 0).value() : nullptr};
}

Outputs attention(OnnxNode& node) {
  const Term projected =
      Term(node, 0).combine("MatMul", Term(node, 1)).plus(node.optional_input(2));
  return self_attention(node, projected, node.optional_input(3), node.optional_input(4),
                        node.optional_input(5));
}

Outputs quantized_attention(OnnxNode& node) {
  const Term projected =
      quantized_product(node, {node.input(0), node.input(3), node.optional_input(6)},
                        {node.input(1), node.input(4), node.optional_input(7)});
  return self_attention(node, projected + Term(node, 2), node.optional_input(5),
                        node.optional_input(8), nullptr);
}

Outputs multi_head_attention(OnnxNode& node) {
  const Dim width = Term(node, 0).with_rank(3, 3).dim(2);
  const auto part = [&](int index) {
    Term x(node, index);
    // Keys and values that are already split have their bias.
    if (x.rank() == 4) return x;
    if (node.has(3)) x = x + Term(node, 3).slice(0, width * index, x.dim(2));
    return split_heads(x, node.integer("num_heads"));
  };
  return masked_attention(node, part(0), with_past(node, node.optional_input(6), part(1)),
                          with_past(node, node.optional_input(7), part(2)), node.optional_input(4),
                          node.optional_input(5));
}

Value* layer_norm(OnnxNode& node, const Term& x, Value* scale, Value* bias) {
  return node.add("LayerNorm", {x.value(), scale, bias},
                  {{"epsilon", node.number("epsilon", kEpsilon)}});
}

Outputs embed_layer_norm(OnnxNode& node) {
  node.ignore("mask_index_type");
  const auto rows = [&](size_t table, const Term& indices) {
    return Term(node, node.add("Gather", {node.input(table), indices.value()}, {{"from_end", 0}}));
  };
  const Term tokens = Term(node, 0).with_rank(2, 2);
  Term sum =
      rows(2, tokens) + rows(3, node.has(8) ? Term(node, 8) : Term::iota(node, {tokens.dim(1)}));
  if (node.has(1)) sum = sum + rows(4, Term(node, 1));
  const Term real =
      node.has(7) ? Term(node, 7).combine("Equal", 1) : tokens.like(0).expand(tokens.shape());
  const Term lengths = real.cast(ElementType::Int32).reduce("sum", {1}).flat();
  return {layer_norm(node, sum, node.input(5), node.input(6)), lengths.value(), sum.value()};
}

Term skip_sum(OnnxNode& node, size_t bias) {
  return Term(node, 0).plus(node.optional_input(bias)) + Term(node, 1);
}

Outputs skip_layer_norm(OnnxNode& node) {
  const Term sum = skip_sum(node, 4);
  return {layer_norm(node, sum, node.input(2), node.optional_input(3)), nullptr, nullptr,
          sum.value()};
}

Outputs skip_rms_norm(OnnxNode& node) {
  node.number("epsilon");  // It must be given, as its default is not that of RMSNormalization.
  Value* sum = skip_sum(node, 3).value();
  return {node.delegate("RMSNormalization", {sum, node.input(2)}), nullptr, nullptr, sum};
}

Outputs rms_norm(OnnxNode& node) { return node.delegate("RMSNormalization", node.inputs()); }

Outputs gelu(OnnxNode& node) { return Term(node, 0).apply("Gelu"); }
Outputs bias_gelu(OnnxNode& node) { return (Term(node, 0) + Term(node, 1)).apply("Gelu"); }
Outputs fast_gelu(OnnxNode& node) {
  return Term(node, 0).plus(node.optional_input(1)).apply("GeluTanh");
}

Outputs quick_gelu(OnnxNode& node) {
  const Term x(node, 0);
  return x * x.scaled(node.number("alpha", 1.702)).apply("Sigmoid");
}

Outputs fused_matmul(OnnxNode& node) {
  const auto factor = [&](int index, bool swapped, bool rows_first) {
    Term x(node, index);
    if (rows_first) x = x.move_axis(0, -2);
    return swapped && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const Term a = factor(0, node.flag("transA"), node.flag("transBatchA"));
  const Term b = factor(1, node.flag("transB"), node.flag("transBatchB"));
  return a.combine("MatMul", b).scaled(node.number("alpha", 1));
}

Term activated(OnnxNode& node, const Term& x, const Numbers& parameters) {
  const std::string name = node.text("activation", "");
  if (name.empty()) return x;
  if (name == "Relu" || name == "Sigmoid" || name == "Tanh" || name == "Softplus" ||
      name == "HardSwish")
    return x.apply(name);
  const size_t count = parameters.size();
  if (name == "LeakyRelu" && count >= 1) return x.apply(name, {{"alpha", parameters[0]}});
  if (name == "HardSigmoid" && count == 2)
    return x.apply(name, {{"alpha", parameters[0]}, {"beta", parameters[1]}});
  if (name == "Clip" && count == 2)
    return x.apply(name, {{"lower", parameters[0]}, {"upper", parameters[1]}});
  fail(ErrorCode::Unsupported, "the activation {:?} with {} parameters is not supported", name,
       count);
}

Outputs fused_conv(OnnxNode& node) {
  const Term y(node, node.delegate("Conv", {node.input(0), node.input(1), node.optional_input(2)}));
  return activated(node, y.plus(node.optional_input(3)), node.numbers("activation_params"));
}

Outputs fused_gemm(OnnxNode& node) {
  Numbers parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (!node.has_attribute(name)) break;
    parameters.push_back(node.number(name));
  }
  const Term y(node, node.delegate("Gemm", {node.input(0), node.input(1), node.optional_input(2)}));
  return activated(node, y, parameters);
}

}  // namespace

std::vector<Row> microsoft_rows() {
  return {
      // ONNX Runtime puts this one in the default domain.
      {"SimplifiedLayerNormalization", rms_norm},
      {"com.microsoft.Attention", attention},
      {"com.microsoft.BiasGelu", bias_gelu},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.FastGelu", fast_gelu},
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Gelu", gelu},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantized_attention},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm},
  };
}

}  // namespace tercel::onnx
