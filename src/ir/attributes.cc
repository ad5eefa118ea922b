#include "ir/attributes.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace tercel {
namespace {

// In the order of Attribute.
constexpr std::array kKinds{"an integer",         "a number",          "a text",
                            "a list of integers", "a list of numbers", "a list of sizes",
                            "a procedure"};

// Integers stand for numbers and sizes too.
Attribute widened(const Attribute& value, const Attribute& like) {
  if (const auto* one = std::get_if<int64_t>(&value); one && std::holds_alternative<double>(like)) {
    return static_cast<double>(*one);
  }
  if (const auto* list = std::get_if<Integers>(&value)) {
    if (std::holds_alternative<Numbers>(like)) return Numbers(list->begin(), list->end());
    if (std::holds_alternative<Dims>(like)) return Dims(list->begin(), list->end());
  }
  return value;
}

}  // namespace

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

Attributes& Attributes::set(std::string_view name, Attribute value) {
  if (const Attribute* old = find(name)) {
    *const_cast<Attribute*>(old) = std::move(value);
  } else {
    entries_.emplace_back(name, std::move(value));
  }
  return *this;
}

template <class T>
const T& Attributes::get(std::string_view name) const {
  const T* value = std::get_if<T>(find(name));
  if (value == nullptr) fail(ErrorCode::Internal, "no attribute '{}' of the kind read", name);
  return *value;
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name); }
double Attributes::number(std::string_view name) const { return get<double>(name); }
const std::string& Attributes::text(std::string_view name) const { return get<std::string>(name); }
const Integers& Attributes::integers(std::string_view name) const { return get<Integers>(name); }
const Numbers& Attributes::numbers(std::string_view name) const { return get<Numbers>(name); }
const Dims& Attributes::dims(std::string_view name) const { return get<Dims>(name); }
const Procedure& Attributes::procedure(std::string_view name) const {
  const auto& procedure = get<std::shared_ptr<const Procedure>>(name);
  if (!procedure) fail(ErrorCode::InvalidArgument, "attribute '{}' is missing", name);
  return *procedure;
}

Attributes Attributes::completed(const Attributes& defaults) const {
  Attributes result = defaults;
  for (const auto& [name, given] : entries_) {
    const Attribute* like = defaults.find(name);
    if (like == nullptr) fail(ErrorCode::InvalidArgument, "there is no attribute '{}'", name);
    Attribute value = widened(given, *like);
    if (value.index() != like->index()) {
      fail(ErrorCode::InvalidArgument, "attribute '{}' must be {}, not {}", name,
           kKinds.at(like->index()), kKinds.at(value.index()));
    }
    result.set(name, std::move(value));
  }
  return result;
}

bool Attributes::operator==(const Attributes&) const = default;

}  // namespace tercel
