#include "tercel/verify.h"

#include <fmt/core.h>

#include <memory>

#include "model_command.h"
#include "subcommands.h"

namespace tercel::cli {
namespace {

void print_verification(const Verification& result, bool json) {
  const auto& divergence = result.divergence;
  if (json) {
    Record record{{"agrees", !divergence}, {"tolerance", result.tolerance}};
    if (divergence) {
      record.insert(record.end(), {{"node", divergence->node},
                                   {"kernel", divergence->kernel},
                                   {"node_error", divergence->error}});
    }
    const auto output_record = [](const Verification::Output& output) {
      return Record{{"name", output.name}, {"error", output.error}};
    };
    return print_json(record, {{"outputs", records_of(result.outputs, output_record)}});
  }
  std::vector<std::vector<std::string>> rows{{"output", "error"}};
  for (const auto& [name, error] : result.outputs)
    rows.push_back({name, fmt::format("{:.1e}", error)});
  print_table("<>", rows);
  if (!divergence) print(fmt::format("All are within {:g} of the reference.\n", result.tolerance));
}

}  // namespace

void add_verify(Command root) {
  struct Arguments : ModelArguments {
    std::optional<double> tolerance;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = root.subcommand("verify", "Check a compiled model against the reference");
  arguments->add_inputs_to(command);
  command.real("--tolerance", arguments->tolerance,
               "The largest relative error (default: the precision's bound)");
  arguments->add_to(command);
  command.on_run([arguments] {
    const Verification result =
        verify(arguments->model, arguments->inputs, arguments->tolerance, arguments->engine);
    print_verification(result, arguments->json);
    if (!result.divergence) return;
    const auto& [node, kernel, error] = *result.divergence;
    throw std::runtime_error(
        fmt::format("the first node to diverge is {}: its error is {:.1e}, over {:g} (run as {})",
                    node, error, result.tolerance, kernel));
  });
}

}  // namespace tercel::cli
