#include <fmt/core.h>

#include <memory>

#include "output.h"
#include "subcommands.h"
#include "tercel/squad.h"

namespace tercel::cli {
namespace {

void add_eval_squad(Command eval) {
  struct Arguments {
    std::string gold;
    std::string predictions;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = eval.subcommand("squad", "Exact match and F1 of predicted answers");
  command.text("GOLD", "", arguments->gold, "A SQuAD file, version 1.1 or 2.0").required();
  command.text("PREDICTIONS", "", arguments->predictions, "A JSON object of answers by question id")
      .required();
  command.json_flag(arguments->json);
  command.on_run([arguments] {
    const Squad gold = read_squad(arguments->gold);
    print_squad_report(score_squad(gold, read_predictions(arguments->predictions)),
                       arguments->json);
  });
}

}  // namespace

void add_eval(Command root) {
  add_eval_squad(root.subcommand("eval", "Score results against the right answers"));
}

void print_squad_report(const SquadReport& report, bool json) {
  if (report.missing > 0)
    print_message(fmt::format("warning: {} of {} questions have no prediction, and score 0",
                              report.missing, report.all.questions));
  Record record;
  std::string lines;
  const auto add = [&](const std::string& group, const SquadScore& score) {
    const std::string prefix = group.empty() ? "" : group + "_";
    record.emplace_back(prefix + "exact_match", score.exact_match);
    record.emplace_back(prefix + "f1", score.f1);
    record.emplace_back(prefix + "questions", score.questions);
    lines += fmt::format("EM {:.2f}  F1 {:.2f}  ({} {}question{})\n", score.exact_match, score.f1,
                         score.questions, group.empty() ? "" : group + " ",
                         score.questions == 1 ? "" : "s");
  };
  add("", report.all);
  if (report.answerable.questions > 0 && report.unanswerable.questions > 0) {
    add("answerable", report.answerable);
    add("unanswerable", report.unanswerable);
  }
  record.emplace_back("missing", report.missing);
  if (json)
    print_json(record);
  else
    print(lines);
}

}  // namespace tercel::cli
