#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tercel {

/// A value in a small JSON document, such as a model's settings. It knows where it lies, so a read
/// of the wrong type throws "config.json: layers[2].size: expected an integer, got nothing".
class Json {
 public:
  /// Null.
  Json();
  static Json read(const std::filesystem::path& file);
  /// `name` stands for the document in messages.
  static Json parse(std::string_view text, std::string name);

  /// True of a missing member too.
  bool is_null() const;
  bool is_string() const;
  bool is_object() const;

  /// A member of an object. Null if there is none, or if this is null.
  Json operator[](std::string_view key) const;
  /// The members of an object, by key. None if this is null.
  std::vector<std::pair<std::string, Json>> members() const;
  /// The elements of an array. None if this is null.
  std::vector<Json> elements() const;

  bool boolean() const;
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  double number() const;
  std::string string() const;

  /// These give `fallback` for null.
  bool boolean_or(bool fallback) const;
  int64_t integer_or(int64_t fallback) const;
  double number_or(double fallback) const;
  std::string string_or(std::string_view fallback) const;

  /// The document and the keys that lead here, for messages.
  std::string place() const;
  /// Throws "<place>: expected <wanted>, got <this value>".
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  Json child(const nlohmann::json& value, std::string keys) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string document_;
  std::string keys_;
};

}  // namespace tercel
