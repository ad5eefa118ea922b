// Results go to standard output, and messages to standard error.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tercel::cli {

/// Writes `text` as it is, so users' text must pass through `printable` first. Throws on failure.
void print(std::string_view text);

/// An error or a warning, as one line.
void print_message(std::string_view message);

/// A flat JSON object.
using Record = std::vector<std::pair<std::string, std::variant<std::string, double, size_t>>>;
void print_json(const Record& record);
void print_json(const std::vector<Record>& records);

enum class Screen {
  None,   ///< A file or a pipe.
  Plain,  ///< A terminal, with NO_COLOR set or no colours to show.
  Colour,
};

/// What standard output is.
Screen screen();

}  // namespace tercel::cli
