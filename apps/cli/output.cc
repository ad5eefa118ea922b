#include "output.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>

#include "tercel/text.h"

namespace tercel::cli {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const auto& value) { return value; }

Json to_json(const Sizes& sizes) {
  Json array = Json::array();
  for (const auto& size : sizes) std::visit([&](const auto& one) { array.push_back(one); }, size);
  return array;
}

Json to_object(const Record& record) {
  Json object = Json::object();
  for (const auto& field : record)
    std::visit([&](const auto& value) { object[field.first] = to_json(value); }, field.second);
  return object;
}

Json to_array(const std::vector<Record>& records) {
  Json array = Json::array();
  for (const Record& record : records) array.push_back(to_object(record));
  return array;
}

void print_document(const Json& document) {
  const auto dump = [&](bool ascii) {
    return document.dump(-1, ' ', ascii, Json::error_handler_t::replace);
  };
  // JSON lets some control characters stand unescaped, and a terminal would obey them.
  const std::string readable = dump(false);
  print((printable(readable) == readable ? readable : dump(true)) + '\n');
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "standard output");
}

void print_message(std::string_view message) {
  std::fprintf(stderr, "tercel: %s\n", printable(message).c_str());
}

void print_json(const Record& record, const Lists& lists) {
  Json object = to_object(record);
  for (const auto& [name, records] : lists) object[name] = to_array(records);
  print_document(object);
}

void print_json(const std::vector<Record>& records) { print_document(to_array(records)); }

void print_table(std::string_view sides, std::vector<std::vector<std::string>> rows) {
  // One long name must not push the columns of every row out of sight.
  constexpr size_t kWidestColumn = 72;
  const auto width_of = [](const std::string& cell) {
    return CodePointCounter(cell).before(cell.size());
  };
  std::vector<size_t> widths(sides.size());
  for (auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths.at(i) = std::clamp(width_of(row[i]), widths.at(i), kWidestColumn);
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - std::min(widths[i], width_of(row[i])), ' ');
      text += (sides[i] == '<' ? row[i] + gap : gap + row[i]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  print(text);
}

Screen screen() {
  if (isatty(STDOUT_FILENO) == 0) return Screen::None;
  return environment("NO_COLOR").empty() && environment("TERM") != "dumb" ? Screen::Colour
                                                                          : Screen::Plain;
}

}  // namespace tercel::cli
