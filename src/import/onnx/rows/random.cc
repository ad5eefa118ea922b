// Random numbers, which speech and image generators draw as they run.
#include <bit>

#include "import/onnx/term.h"
#include "ops/random.h"

namespace tercel::onnx {
namespace {

using ops::Distribution;

Term drawn(OnnxNode& node, const Dims& shape, Distribution distribution) {
  std::optional<uint64_t> seed;
  if (node.has_attribute("seed")) seed = std::bit_cast<uint64_t>(node.number("seed"));
  return {node, ops::add_random(node, shape, distribution, seed)};
}

ElementType type_of(OnnxNode& node) {
  if (node.has_attribute("dtype")) return element_type(node.integer("dtype"));
  return node.has(0) ? node.input(0)->type : ElementType::Float32;
}

Dims shape_of(OnnxNode& node) {
  if (node.op_type().ends_with("Like")) return node.input(0)->shape;
  const Integers sizes = node.integers("shape");
  return {sizes.begin(), sizes.end()};
}

Outputs normal(OnnxNode& node) {
  const Term x = drawn(node, shape_of(node), Distribution::Normal);
  return (x * node.number("scale", 1) + node.number("mean", 0)).cast(type_of(node));
}

Outputs uniform(OnnxNode& node) {
  const double low = node.number("low", 0);
  const Term x = drawn(node, shape_of(node), Distribution::Uniform);
  return (x * (node.number("high", 1) - low) + low).cast(type_of(node));
}

Outputs bernoulli(OnnxNode& node) {
  const Term chances = Term(node, 0).cast(ElementType::Float32);
  return (drawn(node, chances.shape(), Distribution::Uniform) < chances).cast(type_of(node));
}

}  // namespace

std::vector<Row> random_rows() {
  return {
      {"Bernoulli", bernoulli},   {"RandomNormal", normal},       {"RandomNormalLike", normal},
      {"RandomUniform", uniform}, {"RandomUniformLike", uniform},
  };
}

}  // namespace tercel::onnx
