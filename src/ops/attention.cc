// Multi-head attention: softmax(scale * query * key' + bias) * value, for each head.
//
// The heads lie side by side in the last axis. A padded batch has [batch, length, width] inputs
// and an optional bias that broadcasts to [batch, heads, queries, keys]. A packed batch has
// [tokens, width] inputs, and sequence i is the rows [offsets[i], offsets[i + 1]).
#include "ops/attention.h"

#include <algorithm>

#include "ops/family.h"

namespace tercel::ops {
namespace {

enum Input : size_t { kQuery, kKey, kValue, kBias, kOffsets };

void infer_attention(Inference& node) {
  const bool packed = node.has(kOffsets);
  node.require_floating(kQuery);
  node.require_same_type(kQuery, kBias);
  for (const Input input : {kQuery, kKey, kValue})
    node.require_rank(input, packed ? 2 : 3, packed ? 2 : 3);
  const Dims& query = node.input(kQuery).shape;
  const Dims& key = node.input(kKey).shape;
  const Dim& value_width = node.input(kValue).shape.back();
  const int64_t heads = node.attributes().integer("heads");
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
  const size_t depth = call.inputs[kQuery].dim(-1) / heads;
  const size_t width = call.inputs[kValue].dim(-1) / heads;

  std::vector<double> result(call.outputs[0].size);
  for (size_t n = 0; n < sequences.count() * heads; ++n) {
    const size_t sequence = n / heads;
    const size_t head = n % heads;
    const auto queries = sequences.queries(sequence);
    const auto keys = sequences.keys(sequence);
    for (size_t i = 0; i < queries.count; ++i) {
      const size_t row = (queries.begin + i) * heads + head;
      std::vector<double> weights(keys.count);
      for (size_t j = 0; j < keys.count; ++j) {
        for (size_t k = 0; k < depth; ++k) {
          weights[j] +=
              scale * query[row * depth + k] * key[((keys.begin + j) * heads + head) * depth + k];
        }
        if (bias.empty()) continue;
        weights[j] += bias[sequence * bias_strides[0] + head * bias_strides[1] +
                           i * bias_strides[2] + j * bias_strides[3]];
      }
      softmax_in_place(weights);
      for (size_t j = 0; j < keys.count; ++j) {
        for (size_t k = 0; k < width; ++k) {
          result[row * width + k] +=
              weights[j] * value[((keys.begin + j) * heads + head) * width + k];
        }
      }
    }
  }
  write(call.outputs[0], result);
}

}  // namespace

AttentionSequences::AttentionSequences(const Call& call)
    : count_(call.inputs[kQuery].dim(0)),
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

std::vector<Operator> attention_family() {
  return {
      {.name = "Attention",
       .inputs = {"query", "key", "value", "bias?", "offsets?"},
       .attributes = {{"heads", 1}, {"scale", 1.0}},
       .infer = infer_attention,
       .reference = attention},
  };
}

}  // namespace tercel::ops
