#include "ops/chain.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sstream>

#include "ops/family.h"
#include "ops/operators.h"

namespace tercel::ops {
namespace {

template <class T>
T parsed(const std::string& word) {
  T number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size())
    fail(ErrorCode::InvalidArgument, "expected a number in the program, got {:?}", word);
  return number;
}

Link parse_link(const std::string& text, size_t values) {
  std::istringstream words(text);
  const auto next = [&] {
    std::string word;
    words >> word;
    return word;
  };
  Link link{&operators().get(next())};
  if (!is_elementwise(*link.op))
    fail(ErrorCode::InvalidArgument, "{} is not element-wise", link.op->name);
  while (link.operands.size() < link.op->inputs.size()) {
    if (link.operands.emplace_back(parsed<size_t>(next())) >= values)
      fail(ErrorCode::InvalidArgument, "the link {:?} reads a value that comes later", text);
  }
  for (const auto& [name, like] : link.op->attributes) {
    link.attributes.set(name, std::holds_alternative<double>(like)
                                  ? Attribute(parsed<double>(next()))
                                  : Attribute(next()));
  }
  if (!next().empty()) fail(ErrorCode::InvalidArgument, "the link {:?} is too long", text);
  return link;
}

std::vector<Link> parse_program(const Attributes& attributes, size_t inputs) {
  std::vector<Link> links;
  std::istringstream program(attributes.text("program"));
  for (std::string text; std::getline(program, text, ';');)
    links.push_back(parse_link(text, inputs + links.size()));
  if (links.empty()) fail(ErrorCode::InvalidArgument, "the program is empty");
  return links;
}

void infer_chain(Inference& node) {
  std::vector<ElementType> types;
  std::vector<Dims> shapes;
  for (size_t i = 0; i < node.input_count(); ++i) {
    types.push_back(node.input(i).type);
    shapes.push_back(node.input(i).shape);
  }
  const std::vector<Link> links = parse_program(node.attributes(), node.input_count());
  for (const Link& link : links) {
    Dims shape = shapes[link.operands.back()];
    for (size_t i = link.operands.size() - 1; i-- > 0;)
      shape = node.broadcast(shapes[link.operands[i]], shape);
    shapes.push_back(shape);
  }
  for (size_t i = 0; i < node.input_count(); ++i) node.require_broadcasts_to(i, shapes.back());
  node.output(value_types(links, types).back(), shapes.back());
}

std::vector<Value*> decompose_chain(Builder& builder, const Node& node) {
  std::vector<Value*> values = node.inputs;
  for (const Link& link : links_of(node)) {
    std::vector<Value*> operands(link.operands.size());
    std::ranges::transform(link.operands, operands.begin(), [&](size_t i) { return values[i]; });
    values.push_back(builder.add(link.op->name, operands, link.attributes));
  }
  return {values.back()};
}

}  // namespace

std::string program_of(std::span<const Link> links) {
  std::string text;
  for (const Link& link : links) {
    text.append(text.empty() ? "" : "; ").append(link.op->name);
    for (const size_t operand : link.operands) text += fmt::format(" {}", operand);
    for (const auto& [name, value] : link.attributes) {
      const auto* number = std::get_if<double>(&value);
      text += number ? fmt::format(" {}", *number) : " " + link.attributes.text(name);
    }
  }
  return text;
}

std::vector<Link> links_of(const Node& node) {
  if (node.is("Elementwise")) return parse_program(node.attributes, node.inputs.size());
  if (!is_elementwise(*node.op)) return {};
  Link link{node.op, std::vector<size_t>(node.inputs.size()), node.attributes};
  std::iota(link.operands.begin(), link.operands.end(), 0);
  return {link};
}

std::vector<ElementType> value_types(std::span<const Link> links, std::vector<ElementType> inputs) {
  for (const Link& link : links) {
    std::vector<Value> scalars(link.operands.size());
    std::vector<const Value*> operands;
    for (Value& scalar : scalars) {
      scalar.type = inputs[link.operands[operands.size()]];
      operands.push_back(&scalar);
    }
    inputs.push_back(Inference(*link.op, operands, link.attributes, nullptr).outputs[0].type);
  }
  return inputs;
}

std::vector<Operator> chain_family() {
  return {{.name = "Elementwise",
           .inputs = {"inputs*"},
           .attributes = {{"program", ""}},
           .infer = infer_chain,
           .decompose = decompose_chain}};
}

}  // namespace tercel::ops
