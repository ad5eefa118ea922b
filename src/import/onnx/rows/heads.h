// What the rows of attention operators share. Queries, keys and values are split into heads:
// [batch, heads, length, width].
#pragma once

#include "import/onnx/term.h"

namespace tercel::onnx {

/// From [batch, length, heads * width].
Term split_heads(const Term& x, int64_t heads);
Term merge_heads(const Term& x);
/// Repeats each head in place, to make `heads` of them.
Term repeat_heads(const Term& x, const Dim& heads);
/// `x` after the `past` ones, which may be null.
Term with_past(Builder& builder, Value* past, const Term& x);

/// `bias`, which may be null, plus `penalty` wherever `allowed` does not hold.
Value* hiding(Value* bias, const Term& allowed, const Term& penalty);

/// The scale that a node gives, where 0 stands for one over the root of the queries' width.
double attention_scale(OnnxNode& node, const Term& query);

/// softmax(scale * query * key' + bias) * value, with the heads merged. The bias may be null.
Term attend(OnnxNode& node, const Term& query, const Term& key, const Term& value, Value* bias,
            double scale);

}  // namespace tercel::onnx
