#include <algorithm>
#include <iterator>

#include "base/characters.h"
#include "base/error.h"
#include "tercel/squad.h"

namespace tercel {
namespace {

using Words = std::vector<std::string>;

/// The words that are compared: in lower case, with no ASCII punctuation and no English articles.
Words normalised_words(std::string_view answer) {
  std::string text = lowercase(answer);
  std::erase_if(text, [](char byte) {
    return std::string_view(R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)").find(byte) !=
           std::string_view::npos;
  });

  Words words(1);
  for (size_t byte = 0; byte < text.size();) {
    // An article is a whole run of letters and digits, which need not lie between spaces.
    const Character first = character_at(text, byte);
    size_t end = byte + first.length;
    while (is_alphanumeric(first.code_point) && end < text.size() &&
           is_alphanumeric(character_at(text, end).code_point))
      end += character_at(text, end).length;
    const std::string_view run = std::string_view(text).substr(byte, end - byte);
    if (is_space(first.code_point) || run == "a" || run == "an" || run == "the")
      words.emplace_back();
    else
      words.back() += run;
    byte = end;
  }
  std::erase(words, "");
  return words;
}

double f1_of(Words gold, Words predicted) {
  std::ranges::sort(gold);
  std::ranges::sort(predicted);
  Words common;
  std::ranges::set_intersection(gold, predicted, std::back_inserter(common));
  return common.empty() ? 0 : 2.0 * common.size() / (gold.size() + predicted.size());
}

/// One question's scores, from 0 to 100: the best over its right answers.
SquadScore score_question(const std::vector<std::string>& answers, std::string_view prediction,
                          bool version2) {
  std::vector<Words> golds;
  std::ranges::transform(answers, std::back_inserter(golds), normalised_words);
  // The two scripts differ only on answers with no words, such as ".".
  if (version2) {
    std::erase(golds, Words{});
    if (golds.empty()) golds.emplace_back();
  }
  const Words predicted = normalised_words(prediction);
  SquadScore best;
  for (const Words& gold : golds) {
    if (gold == predicted) best.exact_match = 100;
    best.f1 = std::max(best.f1, version2 && gold == predicted ? 100 : 100 * f1_of(gold, predicted));
  }
  return best;
}

}  // namespace

SquadReport score_squad(const Squad& gold, const Predictions& predictions) {
  SquadReport report;
  for (const SquadQuestion& question : gold.questions) {
    if (!question.answers)
      fail(ErrorCode::InvalidArgument, "question '{}' has no right answers to score against",
           question.id);
    SquadScore score;
    if (const auto found = predictions.find(question.id); found != predictions.end())
      score = score_question(*question.answers, found->second, gold.version2);
    else
      ++report.missing;
    for (SquadScore* sum :
         {&report.all, question.answers->empty() ? &report.unanswerable : &report.answerable}) {
      sum->exact_match += score.exact_match;
      sum->f1 += score.f1;
      ++sum->questions;
    }
  }
  for (SquadScore* sum : {&report.all, &report.answerable, &report.unanswerable}) {
    sum->exact_match /= std::max<size_t>(sum->questions, 1);
    sum->f1 /= std::max<size_t>(sum->questions, 1);
  }
  return report;
}

}  // namespace tercel
