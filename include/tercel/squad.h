// Question-answering data in the SQuAD format, versions 1.1 and 2.0, and its two measures.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tercel/question_answerer.h"

namespace tercel {

struct SquadQuestion {
  std::string id;
  std::string text;
  /// An index into Squad::contexts.
  size_t context = 0;
  /// The right answers: none if the context holds no answer, absent if the file does not say.
  std::optional<std::vector<std::string>> answers;
};

struct Squad {
  std::vector<std::string> contexts;
  std::vector<SquadQuestion> questions;
  /// Whether the file declares version 2 or has "is_impossible" fields.
  bool version2 = false;

  /// Whether every question's right answers are known, as scoring needs.
  bool labelled() const;
};

/// Answer texts by question id. An empty text is "no answer".
using Predictions = std::map<std::string, std::string, std::less<>>;

/// Throws unless the file has at least one question, and each id once.
Squad read_squad(const std::filesystem::path& path);
/// Reads the JSON object that the official evaluation script takes.
Predictions read_predictions(const std::filesystem::path& path);
std::string to_json(const Predictions& predictions);

/// The best answer to each question.
Predictions answer_squad(const QuestionAnswerer& answerer, const Squad& squad,
                         const AnswerOptions& options = {}, const ProgressCallback& progress = {});

/// Means over some questions, from 0 to 100.
struct SquadScore {
  double exact_match = 0;
  double f1 = 0;
  size_t questions = 0;
};

struct SquadReport {
  SquadScore all;
  SquadScore answerable;
  SquadScore unanswerable;
  /// The questions with no prediction. They score 0.
  size_t missing = 0;
};

/// Exact match and F1, as the official evaluation script of the file's version computes them.
SquadReport score_squad(const Squad& gold, const Predictions& predictions);

}  // namespace tercel
