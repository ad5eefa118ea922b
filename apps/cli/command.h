// The part of CLI11 that the subcommands use. Its header is slow to compile, so only command.cc
// includes it.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/options.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tercel::cli {

/// A wrong combination of arguments. The exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Argument {
 public:
  explicit Argument(CLI::Option* option) : option_(option) {}

  Argument required() const;
  Argument needs(Argument other) const;
  Argument excludes(Argument other) const;
  /// Whether the command line has it, even with an empty value.
  bool given() const;

 private:
  CLI::Option* option_;
};

/// Each argument is stored into a variable, which holds its default and must last until the run.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Command subcommand(const std::string& name, const std::string& help) const;
  /// `name` is "--name", or "NAME" for a positional argument.
  Argument text(const std::string& name, const std::string& placeholder, std::string& value,
                const std::string& help) const;
  /// Takes several values, and may be repeated.
  Argument texts(const std::string& name, const std::string& placeholder,
                 std::vector<std::string>& values, const std::string& help) const;
  /// A finite number that is not negative.
  Argument real(const std::string& name, std::optional<double>& value,
                const std::string& help) const;
  Argument number(const std::string& name, int least, int& value, const std::string& help) const;
  Argument flag(const std::string& name, bool& value, const std::string& help) const;
  /// --device, --precision and --threads.
  void engine_options(Options& options) const;
  void json_flag(bool& value) const;
  /// Sets what the command does, once the whole command line has been accepted.
  void on_run(std::function<void()> action) const;

 private:
  CLI::App* app_;
};

/// Runs the subcommand that the arguments name, or prints the help or the version that they ask
/// for. `define` adds the subcommands.
void run_command_line(int argc, const char* const* argv, void (*define)(Command root));

}  // namespace tercel::cli
