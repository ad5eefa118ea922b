#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/call.h"

namespace tercel::ops {

/// The rows of an Attention call's queries and keys that make up each sequence.
class AttentionSequences {
 public:
  struct Rows {
    size_t begin;
    size_t count;
  };

  /// Where one head's rows lie in a tensor, in elements.
  struct Head {
    size_t offset;
    size_t stride;
    size_t width;
  };

  /// Throws if the offsets of a packed batch do not rise from 0 to the number of rows.
  explicit AttentionSequences(const Call& call);

  size_t count() const { return count_; }
  Rows queries(size_t sequence) const { return rows(sequence, query_length_); }
  Rows keys(size_t sequence) const { return rows(sequence, key_length_); }
  /// `tensor` is an input or the output, and `rows` are one sequence's queries or keys.
  Head head(const Operand& tensor, Rows rows, size_t index) const;

 private:
  Rows rows(size_t sequence, size_t length) const;

  std::span<const int32_t> offsets_;
  size_t heads_;
  size_t count_;
  size_t query_length_;
  size_t key_length_;
};

}  // namespace tercel::ops
