// From a model's start and end logits to answers, after the transformers pipeline.
// docs/question-answering.md lists the differences.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tasks/windows.h"
#include "tercel/question_answerer.h"

namespace tercel {

namespace text {
struct Tokens;
}

/// For each token of `text`, the bytes of its whole word. In scripts that are written without
/// spaces a tokenizer's word may be a whole clause, so there each token stands for itself.
std::vector<TextSpan> word_spans(std::string_view text, const text::Tokens& tokens);

/// A softmax over the first token of a sequence, which stands for "no answer", and its context.
struct Probabilities {
  float no_answer = 0;
  std::vector<float> context;
};

/// `context` is where the context's tokens lie in `logits`. Throws if one of them is not finite.
Probabilities to_probabilities(std::span<const float> logits, TokenRange context);

struct ScoredSpan {
  TokenRange tokens;
  float score = 0;

  bool operator==(const ScoredSpan&) const = default;
};

/// Yields every span of up to `max_length` tokens, by falling start[first] * end[last]. Of equals,
/// the earlier and then the shorter comes first.
class BestSpans {
 public:
  BestSpans(std::span<const float> start, std::span<const float> end, size_t max_length);

  std::optional<ScoredSpan> next();

 private:
  std::vector<ScoredSpan> heap_;
};

/// Gathers one question's answers over its windows. Spans with the same text, case aside, are one
/// answer: their scores add up, and it lies where the best of them does.
class AnswerPool {
 public:
  /// `words` is the word_spans of `context`. Both must outlive the pool.
  AnswerPool(std::string_view context, std::span<const TextSpan> words,
             const AnswerOptions& options);

  /// Adds what the model made of one of the context's windows.
  void add(const Windows& windows, size_t index, const Probabilities& start,
           const Probabilities& end);
  /// The best first. Scores that added up to more than 1 are given as 1.
  std::vector<Answer> best() const;

 private:
  struct Candidate {
    TextSpan span;
    double total = 0;
    float best = 0;
  };

  std::string_view context_;
  std::span<const TextSpan> words_;
  AnswerOptions options_;
  std::vector<Candidate> candidates_;
  std::unordered_map<std::string, size_t> index_by_text_;
  float no_answer_ = 1;
};

}  // namespace tercel
