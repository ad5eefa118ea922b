#include "tercel/squad.h"

namespace tercel {

Predictions answer_squad(const QuestionAnswerer& answerer, const Squad& squad,
                         const AnswerOptions& options, const ProgressCallback& progress) {
  std::vector<Question> questions;
  questions.reserve(squad.questions.size());
  for (const SquadQuestion& question : squad.questions)
    questions.push_back({question.text, squad.contexts.at(question.context), question.id});
  const std::vector<std::vector<Answer>> answers = answerer.answer(questions, options, progress);
  Predictions predictions;
  for (size_t index = 0; index < answers.size(); ++index)
    predictions[squad.questions[index].id] = answers[index].front().text;
  return predictions;
}

}  // namespace tercel
