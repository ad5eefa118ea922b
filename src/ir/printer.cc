#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/convert.h"
#include "ir/operator.h"
#include "ir/procedure.h"
#include "ir/text_form.h"

namespace tercel {
namespace {

constexpr size_t kMaxShownElements = 4;

std::string quoted_if_needed(const std::string& name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
  const bool word = !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
                    std::ranges::all_of(name, plain) && name != "input" && name != "constant" &&
                    name != "output";
  return word ? name : fmt::format("{:?}", name);
}

std::string type_of(const Value& value) {
  return fmt::format("{}{}", name_of(value.type), to_string(value.shape));
}

std::string elements_of(const Value& value) {
  if (value.contents) {
    const std::string list = to_string(*value.contents);
    return fmt::format(" = {{{}}}", list.substr(1, list.size() - 2));
  }
  if (value.constant->size() > kMaxShownElements) return "";
  const Tensor wide = convert(*value.constant, ElementType::Float64);
  std::vector<std::string> elements;
  for (const double element : wide.values<double>()) {
    elements.push_back(value.type == ElementType::Float64
                           ? fmt::to_string(element)
                           : fmt::to_string(static_cast<float>(element)));
  }
  return fmt::format(" = {{{}}}", fmt::join(elements, ", "));
}

struct AttributePrinter {
  std::string operator()(const std::shared_ptr<const Procedure>& procedure) const {
    return (*this)(procedure->name);
  }
  std::string operator()(int64_t value) const { return fmt::to_string(value); }
  std::string operator()(double value) const { return fmt::to_string(value); }
  std::string operator()(const std::string& value) const { return fmt::format("{:?}", value); }
  std::string operator()(const Integers& values) const { return fmt::format("{}", values); }
  std::string operator()(const Numbers& values) const { return fmt::format("{}", values); }
  std::string operator()(const Dims& values) const { return to_string(values); }
};

class Printer {
 public:
  std::string print(const Graph& graph) {
    for (const Value* input : graph.inputs()) {
      text_ += fmt::format("input {}: {}\n", name(input), type_of(*input));
    }
    for (const Node& node : graph.nodes()) print(node);
    for (const auto& [output, value] : graph.outputs()) {
      const std::string shown = quoted_if_needed(output);
      const std::string& source = name(value);
      text_ += fmt::format("output {}{}\n", shown, source == shown ? "" : " = " + source);
    }
    return std::move(text_);
  }

 private:
  // Declares a constant when it is first named.
  const std::string& name(const Value* value) {
    auto [entry, added] = names_.try_emplace(value);
    if (!added) return entry->second;
    std::string candidate = value->name;
    while (candidate.empty() || !taken_.insert(candidate).second)
      candidate = fmt::format("v{}", next_++);
    entry->second = quoted_if_needed(candidate);
    if (value->constant) {
      text_ +=
          fmt::format("constant {}: {}{}\n", entry->second, type_of(*value), elements_of(*value));
    }
    return entry->second;
  }

  void print(const Node& node) {
    std::vector<std::string> arguments;
    arguments.reserve(node.inputs.size());
    for (const Value* input : node.inputs) arguments.push_back(input ? name(input) : "_");
    while (!arguments.empty() && arguments.back() == "_") arguments.pop_back();
    for (const auto& [attribute, value] : node.attributes) {
      if (value == *node.op->attributes.find(attribute)) continue;
      arguments.push_back(attribute + "=" + std::visit(AttributePrinter{}, value));
    }
    std::vector<std::string> results;
    std::vector<std::string> types;
    for (const Value* output : node.outputs) {
      results.push_back(name(output));
      types.push_back(type_of(*output));
    }
    text_ += fmt::format("{} = {}({}): {}\n", fmt::join(results, ", "), node.op->name,
                         fmt::join(arguments, ", "), fmt::join(types, ", "));
  }

  std::string text_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_set<std::string> taken_;
  size_t next_ = 0;
};

}  // namespace

std::string to_text(const Graph& graph) { return Printer().print(graph); }

}  // namespace tercel
