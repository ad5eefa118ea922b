#include <gmock/gmock.h>

#include "engine/harness.h"
#include "ir/text_form.h"
#include "passes/optimize.h"

namespace tercel::test {
namespace {

using namespace passes;

TEST(Passes, FuseAFeedForwardBlock) {
  Graph graph = parse(R"(
    input x: float32[n, 8]
    constant stored: float16[8, 16]
    constant b1: float32[16]
    constant w2: float32[8, 16]
    w1 = Cast(stored)
    unread = Relu(x)
    p = MatMul(x, w1)
    q = Add(b1, p)
    h = Gelu(q)
    r = MatMul(h, w2, transposed=1)
    s = Add(x, r)
    y = LayerNorm(s)
    output y)");
  optimize(graph);
  EXPECT_EQ(to_text(graph), R"(input x: float32[n, 8]
constant w1: float32[8, 16]
constant b1: float32[16]
h = Linear(x, w1, b1, activation="Gelu"): float32[n, 16]
constant w2: float32[8, 16]
s = Linear(h, w2, _, x, transposed=1): float32[n, 8]
y = LayerNorm(s): float32[n, 8]
output y
)");
}

std::pair<size_t, std::string> after_silu_rule(const std::string& nodes) {
  const Pattern x = any("x");
  const Rule silu{
      "silu", x * op("Sigmoid", {x}), nullptr,
      [](Builder& builder, const Match& match) { return builder.add("Silu", {match["x"]}); }};
  Graph graph = parse("input a: float32[n]\ninput b: float32[n]\ns = Sigmoid(a)\n" + nodes);
  const auto misses = rewrite(graph, {&silu, 1});
  return {graph.nodes().size(), misses.empty() ? "" : misses[0].reason};
}

TEST(Rewriter, ChecksWhatNoRuleNeedsTo) {
  using testing::HasSubstr;
  using testing::Pair;
  EXPECT_THAT(after_silu_rule("y = Mul(a, s)\noutput y"), Pair(1, ""));
  EXPECT_THAT(after_silu_rule("y = Mul(s, a)\noutput y"), Pair(1, ""));
  EXPECT_THAT(after_silu_rule("y = Mul(s, b)\noutput y"), Pair(2, ""));
  EXPECT_THAT(after_silu_rule("y = Mul(s, a)\noutput y\noutput s"),
              Pair(2, HasSubstr("an output of the graph")));
  EXPECT_THAT(after_silu_rule("y = Mul(s, a)\nz = Add(y, s)\noutput z"),
              Pair(3, HasSubstr("another reader")));
}

TEST(Rewriter, RefusesAReplacementOfAnotherShape) {
  const Rule careless{
      "careless", op("Relu", {any("x")}) * constant("ones"), nullptr,
      [](Builder& builder, const Match& match) { return builder.add("Relu", {match["x"]}); }};
  Graph graph = parse(
      "input x: float32[1, 1]\nconstant c: float32[2] = {1, 1}\nh = Relu(x)\ny = Mul(h, c)\noutput "
      "y");
  const std::string before = to_text(graph);
  EXPECT_EQ(rewrite(graph, {&careless, 1}).size(), 1);
  EXPECT_EQ(to_text(graph), before);
}

// Random chains of everything that the fusions look for, with values read twice and broadcasts.
std::string random_graph(std::mt19937& random) {
  std::string text =
      "input v0: float32[n, 6]\nconstant w: float32[6, 6]\nconstant c0: float32[6]\n"
      "constant c1: float32[]\nconstant c2: float32[1, 6]\n";
  const auto recent = [&](size_t i) {
    return "v" + std::to_string(random() % 4 == 0 ? random() % i : i - 1);
  };
  for (size_t i = 1; i <= 10; ++i) {
    const std::string x = recent(i);
    const std::string other = "v" + std::to_string(random() % i);
    const std::string constant = "c" + std::to_string(random() % 3);
    const std::vector<std::vector<std::string>> nodes{{"MatMul(", x, ", w"},
                                                      {"MatMul(", x, ", w, transposed=1"},
                                                      {"Add(", x, ", ", constant},
                                                      {"Add(", other, ", ", x},
                                                      {"Sub(", constant, ", ", x},
                                                      {"Gelu(", x},
                                                      {"Relu(", x},
                                                      {"LayerNorm(", x, ", c0, epsilon=0.1"}};
    text += "v" + std::to_string(i) + " = ";
    for (const std::string& part : nodes[random() % nodes.size()]) text += part;
    text += ")\n";
    if (i == 10 || random() % 8 == 0) text += "output v" + std::to_string(i) + "\n";
  }
  return text;
}

TEST(Passes, KeepTheResultsOfRandomGraphs) {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const std::string text = random_graph(random);
    const Inputs inputs = random_inputs(parse(text), {{"n", 9}});
    const auto expected = run(compile(parse(text), {}), inputs);
    const auto actual =
        run(compile(parse(text), {cpu::instruction_sets().data(), 2, true}), inputs);
    for (size_t j = 0; j < expected.size(); ++j)
      ASSERT_LT(relative_error(actual[j], expected[j]), 1e-4) << text;
  }
}

}  // namespace
}  // namespace tercel::test
