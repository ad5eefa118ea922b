#include <fmt/core.h>

#include <memory>

#include "model_command.h"
#include "subcommands.h"
#include "tercel/inspect.h"

namespace tercel::cli {
namespace {

void print_run(const FileRun& run, bool json) {
  if (json) {
    const auto output_record = [](const FileRun::Output& output) {
      Record record = record_of(output.tensor);
      record.emplace_back("file", output.file.string());
      return record;
    };
    return print_json(
        {{"load_ms", 1e3 * run.load_seconds}, {"predict_ms", 1e3 * run.predict_seconds}},
        {{"outputs", records_of(run.outputs, output_record)}});
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(run.outputs.size());
  for (const auto& [tensor, file] : run.outputs)
    rows.push_back({tensor.name, type_and_shape(tensor), file.string()});
  print_table("<<<", rows);
  print(fmt::format("load {:.1f} ms, predict {:.2f} ms\n", 1e3 * run.load_seconds,
                    1e3 * run.predict_seconds));
}

}  // namespace

void add_run(Command root) {
  struct Arguments : ModelArguments {
    std::string folder;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = root.subcommand("run", "Run a model on tensors in files");
  arguments->add_inputs_to(command);
  command.text("--output-dir", "DIR", arguments->folder, "Where each output goes, as NAME.npy")
      .required();
  arguments->add_to(command);
  command.on_run([arguments] {
    print_run(run_files(arguments->model, arguments->inputs, arguments->folder, arguments->engine),
              arguments->json);
  });
}

}  // namespace tercel::cli
