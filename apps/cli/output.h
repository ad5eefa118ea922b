// Results go to standard output, and messages to standard error.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// A shape, whose sizes are numbers or names.
using Sizes = std::vector<std::variant<int64_t, std::string>>;
/// A flat JSON object. A number that is not finite becomes null.
using Record =
    std::vector<std::pair<std::string, std::variant<std::string, double, size_t, bool, Sizes>>>;
/// Further members of an object, each a list of objects.
using Lists = std::vector<std::pair<std::string, std::vector<Record>>>;
void print_json(const Record& record, const Lists& lists = {});
void print_json(const std::vector<Record>& records);

/// Prints `rows` through `printable`, in columns. `sides` has '<' or '>' for each column.
void print_table(std::string_view sides, std::vector<std::vector<std::string>> rows);

enum class Screen {
  None,   ///< A file or a pipe.
  Plain,  ///< A terminal, with NO_COLOR set or no colours to show.
  Colour,
};

/// What standard output is.
Screen screen();

}  // namespace tercel::cli
