#include "tercel/pull.h"

#include <memory>

#include "output.h"
#include "subcommands.h"
#include "tercel/text.h"

namespace tercel::cli {

void add_pull(Command root) {
  struct Arguments {
    std::string model;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  const Command command = root.subcommand("pull", "Download a model, and print its folder");
  command.text("MODEL", "", arguments->model, "A Hugging Face name").required();
  command.json_flag(arguments->json);
  command.on_run([arguments] {
    const std::string folder = pull(arguments->model).string();
    if (arguments->json)
      print_json(Record{{"model", arguments->model}, {"path", folder}});
    else
      print((screen() == Screen::None ? folder : printable(folder)) + '\n');
  });
}

}  // namespace tercel::cli
