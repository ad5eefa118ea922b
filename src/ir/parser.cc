#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/convert.h"
#include "base/element_type.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/operator.h"
#include "ir/text_form.h"

namespace tercel {
namespace {

class Parser {
 public:
  Parser(Graph& graph, FunctionRef<void(Tensor&)> fill)
      : graph_(graph), builder_(graph), fill_(fill) {}

  void parse_line(std::string_view line) {
    rest_ = line;
    if (at_end()) return;
    if (accept("input ")) {
      const std::string input = name();
      const auto [type, shape] = type_and_shape();
      values_[input] = graph_.add_input(input, type, shape);
    } else if (accept("constant ")) {
      constant();
    } else if (accept("output ")) {
      const std::string output = name();
      graph_.add_output(output, value(accept("=") ? name() : output));
    } else {
      node();
    }
    if (!at_end()) expected("the end of the line");
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail(ErrorCode::InvalidArgument, "expected {} at '{}'", what, rest_);
  }

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(' ')));
    return rest_.empty();
  }

  bool accept(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(fmt::format("'{}'", token));
  }

  // The items up to `close`, separated by commas.
  void list(std::string_view close, FunctionRef<void()> item) {
    if (accept(close)) return;
    do item();
    while (accept(","));
    expect(close);
  }

  std::string name() {
    const bool quoted = accept("\"");
    const auto end = std::ranges::find_if(rest_, [&](unsigned char c) {
      return quoted ? c == '"' : !std::isalnum(c) && c != '_' && c != '.';
    });
    std::string word(rest_.begin(), end);
    if (word.empty() && !quoted) expected("a name");
    rest_.remove_prefix(word.size());
    if (quoted) expect("\"");
    return word;
  }

  template <class T>
  T number() {
    T result{};
    at_end();
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), result);
    if (error != std::errc()) expected("a number");
    rest_.remove_prefix(end - rest_.data());
    return result;
  }

  template <class T>
  std::vector<T> numbers(std::string_view close) {
    std::vector<T> result;
    list(close, [&] { result.push_back(number<T>()); });
    return result;
  }

  Dim factor() {
    if (accept("-")) return factor() * -1;
    if (!at_end() && std::isdigit(static_cast<unsigned char>(rest_[0]))) return number<int64_t>();
    const std::string word = name();
    if (!accept("(")) return graph_.symbol(word);
    const Dims operands = dims(")");
    if (operands.size() != 2) expected("two operands");
    if (word == "floordiv") return floor_divide(operands[0], operands[1]);
    if (word == "min") return min(operands[0], operands[1]);
    if (word == "max") return max(operands[0], operands[1]);
    if (word == "broadcast") return broadcast(operands[0], operands[1]);
    expected("floordiv, min, max or broadcast");
  }

  Dim dim() {
    Dim term = factor();
    while (accept("*")) term = term * factor();
    return accept("+") || rest_.starts_with('-') ? term + dim() : term;
  }

  Dims dims(std::string_view close) {
    Dims result;
    list(close, [&] { result.push_back(dim()); });
    return result;
  }

  std::pair<ElementType, Dims> type_and_shape() {
    expect(":");
    const auto type = find_element_type(name());
    if (!type) expected("an element type");
    expect("[");
    return {*type, dims("]")};
  }

  Value* value(const std::string& value_name) {
    if (value_name == "_") return nullptr;
    const auto found = values_.find(value_name);
    if (found == values_.end()) fail(ErrorCode::InvalidArgument, "'{}' is not defined", value_name);
    return found->second;
  }

  void constant() {
    const std::string constant_name = name();
    const auto [type, symbolic] = type_and_shape();
    const auto shape = constants_of(symbolic);
    if (!shape) expected("a constant shape");
    Tensor tensor(type, *shape);
    if (accept("=")) {
      expect("{");
      tensor = convert(is_floating(type) ? Tensor(*shape, numbers<double>("}"))
                                         : Tensor(*shape, numbers<int64_t>("}")),
                       type);
    } else {
      fill_(tensor);
    }
    values_[constant_name] = graph_.add_constant(tensor, constant_name);
  }

  Attribute attribute(const Attribute& like) {
    if (std::holds_alternative<int64_t>(like)) return number<int64_t>();
    if (std::holds_alternative<double>(like)) return number<double>();
    if (std::holds_alternative<std::string>(like)) return name();
    expect("[");
    if (std::holds_alternative<Integers>(like)) return numbers<int64_t>("]");
    if (std::holds_alternative<Numbers>(like)) return numbers<double>("]");
    return dims("]");
  }

  void node() {
    std::vector<std::string> results;
    list("=", [&] { results.push_back(name()); });
    const Operator& op = graph_.operators().get(name());
    std::vector<Value*> inputs;
    Attributes attributes;
    expect("(");
    list(")", [&] {
      const std::string word = name();
      if (!accept("=")) return inputs.push_back(value(word));
      const Attribute* like = op.attributes.find(word);
      if (like == nullptr) fail(ErrorCode::InvalidArgument, "there is no attribute '{}'", word);
      attributes.set(word, attribute(*like));
    });
    if (accept(":")) rest_ = {};

    builder_.set_name(results.empty() ? "" : results[0]);
    const Node& added = builder_.add_node(op.name, inputs, attributes);
    if (added.outputs.size() != results.size()) {
      fail(ErrorCode::InvalidArgument, "{} has {} outputs", op.name, added.outputs.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      added.outputs[i]->name = results[i];
      values_[results[i]] = added.outputs[i];
    }
  }

  Graph& graph_;
  Builder builder_;
  FunctionRef<void(Tensor&)> fill_;
  std::string_view rest_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

Graph parse_graph(std::string_view text, const OperatorSet& operators,
                  FunctionRef<void(Tensor&)> fill) {
  Graph graph(operators);
  Parser parser(graph, fill);
  for (size_t line = 1; !text.empty(); ++line) {
    const size_t length = std::min(text.size(), text.find('\n'));
    try {
      parser.parse_line(text.substr(0, length));
    } catch (const Error& error) {
      rethrow_in(fmt::format("line {}", line), error);
    }
    text.remove_prefix(std::min(text.size(), length + 1));
  }
  return graph;
}

}  // namespace tercel
