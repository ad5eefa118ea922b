#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/options.h"
#include "tercel/tokenizer.h"

namespace tercel {

/// A question and the text to search for its answer, both UTF-8.
struct Question {
  std::string_view text;
  std::string_view context;
  /// What messages call this question. Without one they give its index in the batch.
  std::string_view id;
};

struct Answer {
  /// Exactly the bytes `span` of the context. Empty for "no answer".
  std::string text;
  /// From 0 to 1.
  double score = 0;
  TextSpan span;

  bool operator==(const Answer&) const = default;
};

/// Lengths count tokens.
struct AnswerOptions {
  /// The most answers to return. No two have the same text.
  int top_k = 1;
  /// The longest span that is considered, before it is widened to whole words.
  int max_answer_length = 15;
  /// How much the model reads at once, the question included. A longer context takes several
  /// windows. A model whose own limit is below the default uses that limit.
  int window = 384;
  /// How much neighbouring windows share. It is reduced if it would leave a window nothing new.
  int overlap = 128;
  /// Whether "no answer" competes with the spans. The model must have been trained for that.
  bool allow_no_answer = false;
};

/// Told how many of a job's steps are done. If it throws, the job stops with that exception.
using ProgressCallback = std::function<void(size_t done, size_t total)>;

/// Finds the answer to a question in a context of any length. Safe to share between threads.
class QuestionAnswerer {
 public:
  static constexpr const char* kDefaultModel = "distilbert/distilbert-base-cased-distilled-squad";

  /// `model` is a folder or a Hugging Face name.
  explicit QuestionAnswerer(const std::string& model = kDefaultModel, const Options& options = {});

  /// At least one answer, the best first.
  std::vector<Answer> answer(std::string_view question, std::string_view context,
                             const AnswerOptions& options = {}) const;

  /// The answers to each question, the same as it would get alone. Every question is checked
  /// before the first is run. `progress` counts windows, on the calling thread.
  std::vector<std::vector<Answer>> answer(std::span<const Question> questions,
                                          const AnswerOptions& options = {},
                                          const ProgressCallback& progress = {}) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace tercel
