#include "command.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "output.h"
#include "tercel/error.h"
#include "tercel/version.h"

namespace tercel::cli {
namespace {

/// Leaves the rules between options to the message that breaking one gets.
class Help : public CLI::Formatter {
 public:
  Help() { column_width(32); }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_expected_min() == 0 ? "" : " " + option->get_type_name();
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string value = option->get_expected_min() == 0 ? "" : option->get_default_str();
    return option->get_description() + (value.empty() ? "" : " (default: " + value + ")");
  }
};

/// The arguments, last first as CLI11 takes them. It would give `--name=` the next argument as its
/// value, so that becomes `--name` and an empty value.
std::vector<std::string> arguments_of(int argc, const char* const* argv) {
  std::vector<std::string> arguments;
  for (int index = argc - 1; index > 0; --index) {
    std::string argument = argv[index];
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
      arguments.emplace_back();
      argument.pop_back();
    }
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

}  // namespace

Argument Argument::required() const { return Argument(option_->required()); }
Argument Argument::needs(Argument other) const { return Argument(option_->needs(other.option_)); }
Argument Argument::excludes(Argument other) const {
  return Argument(option_->excludes(other.option_));
}
bool Argument::given() const { return option_->count() > 0; }

Command Command::subcommand(const std::string& name, const std::string& help) const {
  app_->require_subcommand(0, 1);
  return Command(app_->add_subcommand(name, help));
}

Argument Command::text(const std::string& name, const std::string& placeholder, std::string& value,
                       const std::string& help) const {
  return Argument(app_->add_option(name, value, help)->type_name(placeholder)->default_str(value));
}

Argument Command::texts(const std::string& name, const std::string& placeholder,
                        std::vector<std::string>& values, const std::string& help) const {
  return Argument(app_->add_option(name, values, help)->type_name(placeholder));
}

Argument Command::real(const std::string& name, std::optional<double>& value,
                       const std::string& help) const {
  const auto store = [name, &value](const std::string& text) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), value.emplace());
    if (error != std::errc() || *end != 0 || !std::isfinite(*value) || *value < 0)
      throw UsageError(fmt::format("{} takes a number from 0 up, not '{}'", name, text));
  };
  return Argument(app_->add_option_function<std::string>(name, store, help)->type_name("X"));
}

Argument Command::number(const std::string& name, int least, int& value,
                         const std::string& help) const {
  // CLI11's own conversion would read 010 as octal, and an empty value as 0.
  const auto store = [name, least, &value](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != 0 || value < least)
      throw UsageError(
          fmt::format("{} takes a whole number from {} up, not '{}'", name, least, text));
  };
  return Argument(app_->add_option_function<std::string>(name, store, help)
                      ->type_name("N")
                      ->default_str(value < least ? "" : std::to_string(value)));
}

Argument Command::flag(const std::string& name, bool& value, const std::string& help) const {
  return Argument(app_->add_flag(name, value, help));
}

void Command::engine_options(Options& options) const {
  text("--device", "DEVICE", options.device, "Where the model runs");
  const auto store = [&options](const std::string& name) {
    try {
      options.precision = parse_precision(name);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
  };
  app_->add_option_function<std::string>("--precision", store, "full, fast or int8")
      ->type_name("NAME")
      ->default_str("full");
  number("--threads", 1, options.threads, "The most threads to use (default: one per CPU)");
}

void Command::json_flag(bool& value) const { flag("--json", value, "Print the result as JSON"); }

void Command::on_run(std::function<void()> action) const { app_->callback(std::move(action)); }

void run_command_line(int argc, const char* const* argv, void (*define)(Command root)) {
  CLI::App app("Tercel runs neural networks, from text to answer.", "tercel");
  app.set_version_flag("--version", fmt::format("tercel {}", version()));
  app.formatter(std::make_shared<Help>());
  define(Command(&app));
  try {
    app.parse(arguments_of(argc, argv));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return print(text.str());
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  // Checked here, since CLI11's own check would hide the name of a misspelt subcommand.
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  std::string choices;
  for (const CLI::App* choice : chosen->get_subcommands({}))
    choices += (choices.empty() ? "" : ", ") + choice->get_name();
  if (!choices.empty()) throw UsageError("expected a subcommand: " + choices);
}

}  // namespace tercel::cli
