// Activations that exporters write out.
//
// Each is a polynomial in x and in one gate, such as Erf, whose argument is a polynomial in x.
// Comparing coefficients finds it however its sums and products are ordered and bracketed.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/element_type.h"
#include "passes/fusions.h"
#include "passes/values.h"

namespace tercel::passes {
namespace {

constexpr size_t kPowers = 4;
constexpr int kMaxDepth = 6;

// The coefficients of 1, x, x^2 and x^3, and then of each of those times the gate.
using Polynomial = std::array<double, 2 * kPowers>;

constexpr Polynomial kX{0, 1};
constexpr Polynomial kGate{0, 0, 0, 0, 1};
constexpr Polynomial kXTimesGate{0, 0, 0, 0, 0, 1};
constexpr Polynomial kHalfXTimesOnePlusGate{0, 0.5, 0, 0, 0, 0.5};

// Constants are written with about seven digits.
bool is_close(const Polynomial& a, const Polynomial& b) {
  return std::ranges::equal(
      a, b, [](double x, double y) { return std::abs(x - y) <= 2e-6 * std::abs(y); });
}

Polynomial scaled(Polynomial polynomial, double factor) {
  for (double& coefficient : polynomial) coefficient *= factor;
  return polynomial;
}

std::optional<Polynomial> times(const Polynomial& a, const Polynomial& b) {
  Polynomial result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i % kPowers + j % kPowers >= kPowers || i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

bool is_arithmetic(const Node* node) {
  return node && (node->is("Mul") || node->is("Add") || node->is("Sub") || node->is("Div"));
}

bool is_gate(const Node* node) {
  return node && (node->is("Erf") || node->is("Tanh") || node->is("Sigmoid") || node->is("Clip") ||
                  node->is("HardSigmoid"));
}

struct Activation {
  Value* x;
  Node* gate;
  std::vector<Node*> nodes;
  std::string_view op;
  Attributes attributes;

  // Also notes the nodes that it passes.
  std::optional<Polynomial> polynomial_of(const Value* value, int depth = 0) {
    if (value == x) return kX;
    if (value->producer == gate) return kGate;
    if (const auto number = scalar_of(value)) return Polynomial{*number};
    Node* node = value->producer;
    if (depth == kMaxDepth || !is_arithmetic(node)) return std::nullopt;
    nodes.push_back(node);
    auto a = polynomial_of(node->inputs[0], depth + 1);
    if (a && node->is("Div")) {
      const auto quotient = as_scaled(*node);
      return quotient ? std::optional(scaled(*a, quotient->factor)) : std::nullopt;
    }
    const auto b = a ? polynomial_of(node->inputs[1], depth + 1) : std::nullopt;
    if (!b) return std::nullopt;
    if (node->is("Mul")) return times(*a, *b);
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += node->is("Add") ? (*b)[i] : -(*b)[i];
    return a;
  }

  // Both hard gates are HardSigmoid(line) * height.
  void identify_hard(Polynomial line, Polynomial result) {
    if (gate->is("HardSigmoid")) {
      line = scaled(line, gate->attributes.number("alpha"));
      line[0] += gate->attributes.number("beta");
    } else {
      const double height = gate->attributes.number("upper");
      if (gate->attributes.number("lower") != 0 || height <= 0) return;
      line = scaled(line, 1 / height);
      result = scaled(result, height);
    }
    if (is_close(result, kXTimesGate) && is_close(line, {0.5, 1.0 / 6})) op = "HardSwish";
    if (gate->is("Clip") && is_close(result, kGate) && is_close(line, {0.5, line[1]})) {
      op = "HardSigmoid";
      attributes = {{"alpha", line[1]}, {"beta", line[0]}};
    }
  }

  bool identify(const Value* root) {
    const auto result = polynomial_of(root);
    nodes.push_back(gate);
    const auto argument = result ? polynomial_of(gate->inputs[0]) : std::nullopt;
    if (!argument) return false;
    const auto is = [&](std::string_view name, const Polynomial& inner, const Polynomial& outer) {
      return gate->is(name) && is_close(*argument, inner) && is_close(*result, outer);
    };
    const double slope = std::sqrt(2 / std::numbers::pi);
    if (is("Erf", {0, 1 / std::numbers::sqrt2}, kHalfXTimesOnePlusGate)) op = "Gelu";
    if (is("Tanh", {0, slope, 0, slope * 0.044715}, kHalfXTimesOnePlusGate)) op = "GeluTanh";
    if (is("Sigmoid", kX, kXTimesGate)) op = "Silu";
    if (gate->is("Clip") || gate->is("HardSigmoid")) identify_hard(*argument, *result);
    return !op.empty();
  }
};

// Tries each gate at or behind `value`, with each value on the way back from it as x.
std::optional<Activation> recognise(const Value* root, const Value* value, int depth = 0) {
  Node* node = value->producer;
  if (is_gate(node)) {
    Value* x = node->inputs[0];
    for (int step = 0; step <= kMaxDepth; ++step) {
      if (Activation activation{x, node}; activation.identify(root)) return activation;
      if (!is_arithmetic(x->producer)) break;
      x = x->producer->inputs[x->producer->inputs[0]->constant ? 1 : 0];
    }
  } else if (depth < 4 && is_arithmetic(node)) {
    for (const Value* input : node->inputs) {
      if (auto activation = recognise(root, input, depth + 1)) return activation;
    }
  }
  return std::nullopt;
}

bool find_activation(Value* root, Match& match) {
  const auto activation = is_floating(root->type) ? recognise(root, root) : std::nullopt;
  if (!activation) return false;
  for (Node* node : activation->nodes) match.include(node);
  return true;
}

Value* replace_activation(Builder& builder, const Match& match) {
  const Value* root = match.root().outputs[0];
  const Activation activation = *recognise(root, root);
  return builder.add(activation.op, {activation.x}, activation.attributes);
}

}  // namespace

std::vector<Rule> activation_fusions() {
  return {{"written-out activation", found(find_activation), nullptr, replace_activation}};
}

}  // namespace tercel::passes
