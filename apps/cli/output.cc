#include "output.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>

#include "tercel/text.h"

namespace tercel::cli {
namespace {

using Json = nlohmann::ordered_json;

Json to_object(const Record& record) {
  Json object = Json::object();
  for (const auto& field : record)
    std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  return object;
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

void print_json(const Record& record) { print_document(to_object(record)); }

void print_json(const std::vector<Record>& records) {
  Json array = Json::array();
  for (const Record& record : records) array.push_back(to_object(record));
  print_document(array);
}

Screen screen() {
  if (isatty(STDOUT_FILENO) == 0) return Screen::None;
  return environment("NO_COLOR").empty() && environment("TERM") != "dumb" ? Screen::Colour
                                                                          : Screen::Plain;
}

}  // namespace tercel::cli
