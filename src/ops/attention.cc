// Multi-head attention: softmax(scale * query * key' + bias) * value, for each head.
//
// The heads lie side by side in the last axis. A padded batch has [batch, length, width] inputs
// and an optional bias that broadcasts to [batch, heads, queries, keys]. A packed batch has
// [tokens, width] inputs, and sequence i is the rows [offsets[i], offsets[i + 1]).
//
// In a padded batch the key and the value may both be [batch, heads, length, head width] instead,
// which is how decoders cache them. With `guarded`, weights that are NaN, as those of a query with
// every key masked by -infinity are, count as zero.
#include "ops/attention.h"

#include <algorithm>
#include <cmath>

#include "ops/family.h"

namespace tercel::ops {
namespace {

enum Input : size_t { kQuery, kKey, kValue, kBias, kOffsets };

void infer_attention(Inference& node) {
  const bool packed = node.has(kOffsets);
  node.require_floating(kQuery);
  node.require_same_type(kQuery, kBias);
  const bool heads_first = !packed && node.input(kKey).rank() == 4;
  for (const Input input : {kQuery, kKey, kValue}) {
    const size_t rank = packed ? 2 : heads_first && input != kQuery ? 4 : 3;
    node.require_rank(input, rank, rank);
  }
  const Dims& query = node.input(kQuery).shape;
  const Dims& key = node.input(kKey).shape;
  const Dims& value = node.input(kValue).shape;
  const int64_t heads = node.attributes().integer("heads");
  const Dim value_width = value.back() * (heads_first ? heads : 1);
  for (const Dim& width : {query.back(), value_width}) {
    if (heads < 1 || !(width.constant() > 0) || *width.constant() % heads != 0) {
      fail(ErrorCode::InvalidArgument, "a width of {} does not divide into {} heads",
           to_string(width), heads);
    }
  }
  if (packed) {
    if (node.has(kBias)) fail(ErrorCode::InvalidArgument, "a packed batch takes no bias");
    node.require_type(kOffsets, ElementType::Int32);
    node.require_rank(kOffsets, 1, 1);
    node.require_shape(kKey, query);
    node.require_shape(kValue, {query[0], value_width});
  } else if (heads_first) {
    node.require_shape(kKey, {query[0], heads, key[2], floor_divide(query[2], heads)});
    node.require_shape(kValue, {query[0], heads, key[2], value[3]});
    node.require_broadcasts_to(kBias, {query[0], heads, query[1], key[2]});
  } else {
    node.require_shape(kKey, {query[0], key[1], query[2]});
    node.require_shape(kValue, {query[0], key[1], value_width});
    node.require_broadcasts_to(kBias, {query[0], heads, query[1], key[1]});
  }
  Dims shape = query;
  shape.back() = value_width;
  node.output(node.input(kQuery).type, shape);
}

void attention(const Call& call) {
  const AttentionSequences sequences(call);
  const std::vector<double> query = read(call.inputs[kQuery]);
  const std::vector<double> key = read(call.inputs[kKey]);
  const std::vector<double> value = read(call.inputs[kValue]);
  const std::vector<double> bias = read(call.inputs[kBias]);
  const Integers bias_strides = broadcast_strides(call.inputs[kBias].shape, 4);
  const size_t heads = call.attributes.integer("heads");
  const double scale = call.attributes.number("scale");
  const bool guarded = call.attributes.flag("guarded");

  std::vector<double> result(call.outputs[0].size);
  for (size_t n = 0; n < sequences.count() * heads; ++n) {
    const size_t sequence = n / heads;
    const size_t head = n % heads;
    const auto queries = sequences.queries(sequence);
    const auto keys = sequences.keys(sequence);
    const auto q = sequences.head(call.inputs[kQuery], queries, head);
    const auto k = sequences.head(call.inputs[kKey], keys, head);
    const auto v = sequences.head(call.inputs[kValue], keys, head);
    const auto out = sequences.head(call.outputs[0], queries, head);
    for (size_t i = 0; i < queries.count; ++i) {
      std::vector<double> weights(keys.count);
      for (size_t j = 0; j < keys.count; ++j) {
        for (size_t c = 0; c < q.width; ++c)
          weights[j] +=
              scale * query[q.offset + i * q.stride + c] * key[k.offset + j * k.stride + c];
        if (bias.empty()) continue;
        weights[j] += bias[sequence * bias_strides[0] + head * bias_strides[1] +
                           i * bias_strides[2] + j * bias_strides[3]];
      }
      softmax_in_place(weights);
      for (size_t j = 0; j < keys.count; ++j) {
        const double weight = guarded && std::isnan(weights[j]) ? 0 : weights[j];
        for (size_t c = 0; c < v.width; ++c)
          result[out.offset + i * out.stride + c] += weight * value[v.offset + j * v.stride + c];
      }
    }
  }
  write(call.outputs[0], result);
}

}  // namespace

AttentionSequences::AttentionSequences(const Call& call)
    : heads_(call.attributes.integer("heads")),
      count_(call.inputs[kQuery].dim(0)),
      query_length_(call.inputs[kQuery].dim(-2)),
      key_length_(call.inputs[kKey].dim(-2)) {
  const Operand& offsets = call.inputs[kOffsets];
  if (!offsets.present) return;
  offsets_ = {offsets.as<const int32_t>(), offsets.size};
  if (offsets_.empty() || offsets_.front() != 0 || !std::ranges::is_sorted(offsets_) ||
      static_cast<size_t>(offsets_.back()) != query_length_) {
    fail(ErrorCode::InvalidArgument, "the offsets must rise from 0 to {}", query_length_);
  }
  count_ = offsets_.size() - 1;
}

AttentionSequences::Rows AttentionSequences::rows(size_t sequence, size_t length) const {
  if (offsets_.empty()) return {sequence * length, length};
  const size_t begin = offsets_[sequence];
  return {begin, offsets_[sequence + 1] - begin};
}

AttentionSequences::Head AttentionSequences::head(const Operand& tensor, Rows rows,
                                                  size_t index) const {
  const size_t stride = tensor.dim(-1);
  if (tensor.rank() == 4)
    return {(rows.begin * heads_ + index * rows.count) * stride, stride, stride};
  return {rows.begin * stride + index * (stride / heads_), stride, stride / heads_};
}

std::vector<Operator> attention_family() {
  return {
      {.name = "Attention",
       .inputs = {"query", "key", "value", "bias?", "offsets?"},
       .attributes = {{"heads", 1}, {"scale", 1.0}, {"guarded", 0}},
       .infer = infer_attention,
       .reference = attention},
  };
}

}  // namespace tercel::ops
