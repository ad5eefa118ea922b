#include <fmt/core.h>

#include <memory>

#include "output.h"
#include "subcommands.h"
#include "tercel/files.h"
#include "tercel/progress.h"
#include "tercel/question_answerer.h"
#include "tercel/squad.h"
#include "tercel/text.h"

namespace tercel::cli {
namespace {

struct Arguments {
  std::string model = QuestionAnswerer::kDefaultModel;
  std::string question;
  std::string context;
  std::string context_file;
  std::string squad;
  std::string output;
  AnswerOptions answer;
  Options engine;
  bool json = false;
};

/// A progress bar that ends when the callback is destroyed. A short job shows none.
ProgressCallback show_windows() {
  constexpr size_t kShortJob = 8;
  return [bar = std::make_shared<ProgressBar>("Reading windows")](size_t done, size_t total) {
    if (total > kShortJob) bar->update(done, total);
  };
}

/// The answer and its score, and below them its sentence with the answer marked.
std::string highlighted(const Answer& answer, std::string_view context, bool colour) {
  const auto styled = [&](std::string_view style, const std::string& text) {
    return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  };
  const std::string text = printable(answer.text);
  const std::string score = styled("2", fmt::format("(score {:.3f})", answer.score));
  if (answer.text.empty()) return fmt::format("No answer  {}\n", score);

  const auto slice = [&](size_t begin, size_t end) {
    return printable(context.substr(begin, end - begin));
  };
  const Excerpt sentence = sentence_around(context, answer.span);
  return fmt::format("{}  {}\n  {}{}{}{}{}\n", styled("1", text), score,
                     sentence.cut_before ? "…" : "", slice(sentence.span.begin, answer.span.begin),
                     colour ? styled("1;7", text) : "[" + text + "]",
                     slice(answer.span.end, sentence.span.end), sentence.cut_after ? "…" : "");
}

void print_answers(const std::vector<Answer>& answers, std::string_view context, bool json) {
  if (json) {
    CodePointCounter code_points(context);
    std::vector<Record> records;
    records.reserve(answers.size());
    for (const Answer& answer : answers)
      records.push_back({{"answer", answer.text},
                         {"score", answer.score},
                         {"start", code_points.before(answer.span.begin)},
                         {"end", code_points.before(answer.span.end)}});
    return print_json(records);
  }
  const Screen kind = screen();
  for (const Answer& answer : answers)
    print(kind == Screen::None ? printable(answer.text) + '\n'
                               : highlighted(answer, context, kind == Screen::Colour));
}

void answer_one(const Arguments& arguments, std::string_view context) {
  const QuestionAnswerer answerer(arguments.model, arguments.engine);
  const Question question{arguments.question, context};
  const auto answers = answerer.answer(std::span(&question, 1), arguments.answer, show_windows());
  print_answers(answers.front(), context, arguments.json);
}

void answer_file(const Arguments& arguments) {
  const OutputFile output(arguments.output, {arguments.squad});
  const Squad squad = read_squad(arguments.squad);
  const QuestionAnswerer answerer(arguments.model, arguments.engine);
  const Predictions predictions = answer_squad(answerer, squad, arguments.answer, show_windows());
  output.write(to_json(predictions));
  if (squad.labelled()) return print_squad_report(score_squad(squad, predictions), arguments.json);
  print_message(fmt::format("no scores: {} lacks right answers", arguments.squad));
  if (arguments.json) print_json(Record{{"questions", predictions.size()}});
}

}  // namespace

void add_qa(Command root) {
  const auto arguments = std::make_shared<Arguments>();
  AnswerOptions& options = arguments->answer;
  const Command command = root.subcommand("qa", "Find the answer to a question in a text");
  command.text("--model", "MODEL", arguments->model, "A folder or a Hugging Face name");
  const Argument question = command.text("--question", "TEXT", arguments->question, "The question");
  const Argument context =
      command.text("--context", "TEXT", arguments->context, "The text to search");
  const Argument file = command.text("--context-file", "FILE", arguments->context_file,
                                     "The same from a UTF-8 file; - is standard input");
  const Argument squad =
      command.text("--squad", "FILE", arguments->squad, "Answer every question of a SQuAD file");
  const Argument output =
      command.text("--output", "FILE", arguments->output, "Where --squad writes its predictions");
  const Argument top_k = command.number("--top-k", 1, options.top_k, "How many answers to give");
  command.number("--max-answer-length", 1, options.max_answer_length, "In tokens");
  command.number("--window", 1, options.window, "Tokens read at once, the question included");
  command.number("--overlap", 0, options.overlap, "Tokens that neighbouring windows share");
  command.flag("--allow-no-answer", options.allow_no_answer, "Let \"no answer\" be an answer");
  command.engine_options(arguments->engine);
  command.json_flag(arguments->json);

  context.excludes(file);
  squad.needs(output).excludes(question).excludes(context).excludes(file).excludes(top_k);
  output.needs(squad);
  command.on_run([=] {
    if (squad.given()) return answer_file(*arguments);
    if (!question.given() || !(context.given() || file.given()))
      throw UsageError("qa needs --question with --context or --context-file, or else --squad");
    answer_one(*arguments, file.given() ? read_text(arguments->context_file) : arguments->context);
  });
}

}  // namespace tercel::cli
