#pragma once

#include <cstddef>

#include "cpu/kernels/instruction_sets.h"

namespace tercel::cpu {

/// One head of one sequence. Each pointer is at the head's first column of the first row.
struct AttentionHead {
  const float* query;
  const float* key;
  const float* value;
  float* out;
  size_t query_stride;
  size_t key_stride;
  size_t value_stride;
  size_t out_stride;
  size_t queries;
  size_t keys;
  /// The head's width in `query` and `key`, and in `value` and `out`.
  size_t depth;
  size_t width;
  float scale;
  /// [queries, keys], or null. Either stride may be 0.
  MatrixView bias;
  /// Whether weights that are NaN count as zero.
  bool guarded = false;
};

size_t attention_scratch_bytes(const InstructionSet& set, size_t keys, size_t depth, size_t width);

/// softmax(scale * query * key' + bias) * value on this thread, a few queries at a time, so that
/// the scores stay in the cache and no matrix of them is ever in memory.
void attend(const InstructionSet& set, const AttentionHead& head, std::byte* scratch);

}  // namespace tercel::cpu
