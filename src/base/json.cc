#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/mapped_file.h"

namespace tercel {
namespace {

const nlohmann::json& null_value() {
  static const nlohmann::json value;
  return value;
}

std::string describe(const nlohmann::json& value) {
  constexpr size_t kLongest = 60;
  if (value.is_null()) return "nothing";
  if (value.is_structured()) return fmt::format("an {}", value.type_name());
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

}  // namespace

Json::Json() : value_(std::shared_ptr<void>(), &null_value()) {}

Json Json::read(const std::filesystem::path& file) {
  return parse(MappedFile(file).text(), file.string());
}

Json Json::parse(std::string_view text, std::string name) {
  Json json;
  try {
    json.value_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    // The library's message starts with a code in brackets, and ends by quoting the raw input.
    std::string_view reason = error.what();
    reason = reason.substr(reason.find(' ') + 1);
    fail(ErrorCode::InvalidFile, "{}: not valid JSON: {}", name,
         reason.substr(0, reason.find("; last read")));
  }
  json.document_ = std::move(name);
  return json;
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::is_string() const { return value_->is_string(); }
bool Json::is_object() const { return value_->is_object(); }

Json Json::operator[](std::string_view key) const {
  if (!is_null() && !is_object()) reject("an object");
  const auto member = value_->find(key);
  std::string escaped = fmt::format("{:?}", key);
  escaped = escaped.substr(1, escaped.size() - 2);
  return child(member == value_->end() ? null_value() : *member,
               keys_.empty() ? escaped : fmt::format("{}.{}", keys_, escaped));
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  if (!is_null() && !is_object()) reject("an object");
  std::vector<std::pair<std::string, Json>> result;
  for (const auto& member : value_->items())
    result.emplace_back(member.key(), (*this)[member.key()]);
  return result;
}

std::vector<Json> Json::elements() const {
  if (!is_null() && !value_->is_array()) reject("an array");
  std::vector<Json> result;
  for (const nlohmann::json& element : *value_)
    result.push_back(child(element, fmt::format("{}[{}]", keys_, result.size())));
  return result;
}

bool Json::boolean() const {
  if (!value_->is_boolean()) reject("true or false");
  return value_->get<bool>();
}

int64_t Json::integer(int64_t least, int64_t most) const {
  if (!value_->is_number_integer() ||
      (value_->is_number_unsigned() && !std::in_range<int64_t>(value_->get<uint64_t>())))
    reject("an integer");
  const auto result = value_->get<int64_t>();
  if (result < least || result > most) reject(fmt::format("an integer from {} to {}", least, most));
  return result;
}

double Json::number() const {
  if (!value_->is_number()) reject("a number");
  return value_->get<double>();
}

std::string Json::string() const {
  if (!is_string()) reject("a string");
  return value_->get<std::string>();
}

bool Json::boolean_or(bool fallback) const { return is_null() ? fallback : boolean(); }
int64_t Json::integer_or(int64_t fallback) const { return is_null() ? fallback : integer(); }
double Json::number_or(double fallback) const { return is_null() ? fallback : number(); }
std::string Json::string_or(std::string_view fallback) const {
  return is_null() ? std::string(fallback) : string();
}

std::string Json::place() const {
  return keys_.empty() ? document_ : fmt::format("{}: {}", document_, keys_);
}

void Json::reject(std::string_view wanted) const {
  fail(ErrorCode::InvalidFile, "{}: expected {}, got {}", place(), wanted, describe(*value_));
}

Json Json::child(const nlohmann::json& value, std::string keys) const {
  Json json;
  json.value_ = {value_, &value};
  json.document_ = document_;
  json.keys_ = std::move(keys);
  return json;
}

}  // namespace tercel
