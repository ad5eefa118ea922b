#include <simdjson.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/error.h"
#include "base/json.h"
#include "tercel/files.h"
#include "tercel/squad.h"

namespace tercel {
namespace {

namespace dom = simdjson::dom;

/// A JSON value that knows its place in the file, for messages.
class Value {
 public:
  Value(dom::element element, std::string place) : element_(element), place_(std::move(place)) {}

  std::optional<Value> find(std::string_view key) const {
    dom::element member;
    if (as<dom::object>("an object")[key].get(member) != simdjson::SUCCESS || member.is_null())
      return std::nullopt;
    return Value(member, fmt::format("{}.{}", place_, key));
  }

  Value operator[](std::string_view key) const {
    if (std::optional<Value> member = find(key)) return *std::move(member);
    fail(ErrorCode::InvalidFile, "{} has no \"{}\", which the SQuAD format needs", name(), key);
  }

  std::vector<Value> items() const {
    std::vector<Value> items;
    for (const dom::element item : as<dom::array>("an array"))
      items.emplace_back(item, fmt::format("{}[{}]", place_, items.size()));
    return items;
  }

  std::vector<std::pair<std::string_view, Value>> members() const {
    std::vector<std::pair<std::string_view, Value>> members;
    for (const auto [key, member] : as<dom::object>("an object"))
      members.emplace_back(key, Value(member, fmt::format(".\"{}\"", key)));
    return members;
  }

  std::string text() const { return std::string(as<std::string_view>("a string")); }
  /// A string, or a number as it is written: annotation tools number their questions.
  std::string label() const { return element_.is_number() ? simdjson::minify(element_) : text(); }
  bool flag() const { return as<bool>("true or false"); }

 private:
  std::string name() const { return place_.empty() ? "the top level" : place_; }

  template <class T>
  T as(std::string_view expected) const {
    T value{};
    if (element_.get(value) == simdjson::SUCCESS) return value;
    fail(ErrorCode::InvalidFile, "{} must be {}, not {}", name(), expected,
         element_.is_object()   ? "an object"
         : element_.is_array()  ? "an array"
         : element_.is_string() ? "a string"
                                : simdjson::minify(element_));
  }

  dom::element element_;
  std::string place_;
};

template <class Result>
Result read_json(const std::filesystem::path& path, Result (*convert)(const Value&)) {
  const std::string text = read_text(path);
  dom::parser parser;
  dom::element root;
  if (const simdjson::error_code error = parser.parse(text).get(root)) {
    // simdjson cannot say where the fault lies. This throws with its line and column.
    Json::parse(text, path.string());
    fail(ErrorCode::InvalidFile, "{}: {}", path.string(), simdjson::error_message(error));
  }
  try {
    return convert(Value(root, ""));
  } catch (const Error& error) {
    rethrow_in(path.string(), error);
  }
}

std::optional<std::vector<std::string>> gold_answers(const Value& question, bool version2) {
  const std::optional<Value> impossible = question.find("is_impossible");
  std::vector<std::string> texts;
  const std::optional<Value> answers = question.find("answers");
  if (answers)
    for (const Value& answer : answers->items()) texts.push_back(answer["text"].text());
  // Outside version 2, an empty list is how a test set withholds its answers.
  if (texts.empty() && !(impossible ? impossible->flag() : answers && version2))
    return std::nullopt;
  return texts;
}

Squad to_squad(const Value& root) {
  Squad squad;
  const std::optional<Value> version = root.find("version");
  const bool declares2 =
      version && (version->label().starts_with("2") || version->label().starts_with("v2"));
  squad.version2 = declares2;
  std::unordered_set<std::string> ids;
  for (const Value& article : root["data"].items()) {
    for (const Value& paragraph : article["paragraphs"].items()) {
      for (const Value& question : paragraph["qas"].items()) {
        squad.version2 |= question.find("is_impossible").has_value();
        squad.questions.push_back({question["id"].label(), question["question"].text(),
                                   squad.contexts.size(), gold_answers(question, declares2)});
        if (const std::string& id = squad.questions.back().id; !ids.insert(id).second)
          fail(ErrorCode::InvalidFile, "two questions have the id '{}'", id);
      }
      squad.contexts.push_back(paragraph["context"].text());
    }
  }
  if (squad.questions.empty()) fail(ErrorCode::InvalidFile, "it holds no questions");
  return squad;
}

Predictions to_predictions(const Value& root) {
  Predictions predictions;
  for (const auto& [id, answer] : root.members())
    predictions.insert_or_assign(std::string(id), answer.text());
  return predictions;
}

}  // namespace

bool Squad::labelled() const {
  return std::ranges::all_of(questions,
                             [](const auto& entry) { return entry.answers.has_value(); });
}

Squad read_squad(const std::filesystem::path& path) { return read_json(path, to_squad); }

Predictions read_predictions(const std::filesystem::path& path) {
  return read_json(path, to_predictions);
}

std::string to_json(const Predictions& predictions) {
  return nlohmann::json(predictions).dump(1, ' ', true, nlohmann::json::error_handler_t::replace) +
         '\n';
}

}  // namespace tercel
