#include <gmock/gmock.h>

#include <array>
#include <set>
#include <sstream>

#include "engine/harness.h"
#include "ir/operator.h"
#include "ir/text_form.h"
#include "passes/layout.h"
#include "passes/optimize.h"
#include "passes/simplify.h"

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

// One step of a random graph, from the recent value $x, any earlier value $o and a constant $c to
// the value $y. Of each <a|b> one is chosen, the first most often; the others make near misses.
// Every value is [n, 4, 4, 4], so that an axis mistaken for another still passes the shape rules.
constexpr std::array kSteps{
    "$y = MatMul($x, w, transposed=<0|1>)",
    "$y = <Add|Sub|Mul|Max>($x, $c)",
    "$y = <Add|Mul|Min>($o, $x)",
    "$y = <Relu|Gelu|Tanh>($x)",
    "$y = LayerNorm($x, row, epsilon=0.1, centred=<1|0>)",
    "$y = Transpose($x, order=[0, <2, 3, 1|3, 1, 2|2, 1, 3|1, 3, 2>])",
    "$y = Transpose($x, order=[0, <3, 1, 2|2, 3, 1|3, 2, 1>])",
    "$y = Softmax($x, axis=<1|2|-1>)",
    R"($a = Reshape($x, shape=[n, <2, 2, 4, 4|4, 2, 2, 4|8, 2, 1, 4|2, 4, 4, 2>])
       $b = Transpose($a, order=[0, <2, 1, 3, 4|4, 1, 2, 3|1, 4, 3, 2>])
       $y = Reshape($b, shape=[n, 4, 4, 4]))",
    // The sum keeps the mean of centred values, which is only rounding, from being a factor.
    R"($d = Reduce($x, function=<mean|max>, axes=[<2, 3|1|1, 2>])
       $a = Add($d, three)
       $b = Expand($a, shape=[n, 4, 4, 4])
       $y = Mul($o, <$a|$b>))",
    R"($a = Concat($x, $o, axis=1)
       $b = Pad($a, before=[0, 0, 1, 0], after=[0, 0, 0, 2], mode=<edge|constant>)
       $y = Slice($b, starts=[0, 1, <0|1>, 5], sizes=[n, 4, 4, 4], steps=[1, <1|2>, 1, -1]))",
    R"($a = Resize($x, shape=[n, 4, 8, 5], scales=[1, 1, 2, 0], mode=<linear|nearest>)
       $y = Slice($a, starts=[0, 0, 2, 1], sizes=[n, 4, 4, 4], steps=[1, 1, 1, 1]))",
    R"($a = <Div|Mul>($x, <root2|half>)
       $b = <Erf|Tanh>($a)
       $d = <Add|Sub>(one, $b)
       $e = Mul(<$x|$o>, half)
       $y = Mul($d, $e))",
    R"($a = Add($x, <three|one>)
       $b = Clip($a, lower=<0|-1>, upper=<6|5>)
       $d = Mul(<$x|$o|one>, $b)
       $y = Div($d, <six|three>))",
    R"($a = Reduce($x, function=<mean|max>, axes=[<3|1>])
       $b = Sub($x, $a)
       $d = Mul($b, $b)
       $e = Reduce($d, function=<mean|sum>, axes=[<3|1>])
       $f = Add($e, half)
       $g = Sqrt($f)
       $h = Div(<$b|$x>, $g)
       $y = <Mul|Add>($h, $c))",
    R"($a = Mul($x, <half|$c>)
       $b = MatMul($a, $o, transposed=<1|0>)
       $d = <Add|Sub|Mul>($b, $c)
       $e = Where(mask, <lowest, $d|$d, lowest|half, $d>)
       $f = <Mul|Div>($e, half)
       $g = Softmax($f, axis=<3|2>)
       $y = MatMul($g, <$o|$x>, transposed=<0|1>))",
};

std::string random_graph(std::mt19937& random) {
  std::string text = R"(input v0y: float32[n, 4, 4, 4]
    constant w: float32[4, 4]
    constant row: float32[4]
    constant channel: float32[4, 1, 1]
    constant plane: float32[1, 1, 4, 4]
    constant mask: bool[4, 4] = {1, 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0}
    constant lowest: float32[] = {-1e35}
    constant half: float32[] = {0.5}
    constant one: float32[1] = {1}
    constant root2: float32[] = {1.4142135}
    constant three: float32[] = {3}
    constant six: float32[] = {6}
)";
  const auto value = [](size_t step, char part) { return "v" + std::to_string(step) + part; };
  for (size_t i = 1; i <= 7; ++i) {
    std::string step = kSteps[random() % kSteps.size()];
    for (size_t at = 0; (at = step.find('<')) != std::string::npos;) {
      const size_t length = step.find('>') - at;
      std::istringstream stream(step.substr(at + 1, length - 1));
      std::vector<std::string> choices;
      for (std::string choice; std::getline(stream, choice, '|');) choices.push_back(choice);
      step.replace(at, length + 1, choices[random() % 2 == 0 ? 0 : random() % choices.size()]);
    }
    const bool has_parts = step.find("$b") != std::string::npos;
    const std::map<char, std::string> operands{
        {'x', value(random() % 4 == 0 ? random() % i : i - 1, 'y')},
        {'o', value(random() % i, 'y')},
        {'c', std::array{"row", "channel", "plane", "half", "one"}[random() % 5]}};
    for (size_t at = 0; (at = step.find('$')) != std::string::npos;) {
      const char part = step[at + 1];
      step.replace(at, 2, operands.contains(part) ? operands.at(part) : value(i, part));
    }
    text += step + "\n";
    if (i == 7 || random() % 8 == 0) text += "output " + value(i, 'y') + "\n";
    if (has_parts && random() % 8 == 0) text += "output " + value(i, 'b') + "\n";
  }
  return text;
}

TEST(Passes, KeepTheResultsOfRandomGraphs) {
  std::mt19937 random(1);
  std::set<std::string_view> reached;
  for (int i = 0; i < 300; ++i) {
    const std::string text = random_graph(random);
    const Inputs inputs = random_inputs(parse(text), {{"n", 2}});
    const auto expected = run(compile(parse(text), {}), inputs);
    Graph graph = parse(text);
    optimize(graph);
    for (const Node& node : graph.nodes()) reached.insert(node.op->name);
    const auto actual = run(compile(std::move(graph), {cpu::instruction_sets().data(), 2}), inputs);
    for (size_t j = 0; j < expected.size(); ++j)
      ASSERT_LT(relative_error(actual[j], expected[j]), 1e-4) << text;
  }
  EXPECT_THAT(reached, testing::IsSupersetOf({"Attention", "HardSwish", "HardSigmoid", "Linear"}));
}

int64_t elements_transposed(const Graph& graph) {
  int64_t total = 0;
  for (const Node& node : graph.nodes()) {
    if (node.is("Transpose"))
      total += product(node.outputs[0]->shape).evaluate(std::array{int64_t{64}});
  }
  return total;
}

TEST(Layout, NeverTransposesMore) {
  std::mt19937 random(2);
  int improved = 0;
  for (int i = 0; i < 300; ++i) {
    const std::string text = random_graph(random);
    Graph graph = parse(text);
    simplify(graph);
    merge_duplicates(graph);
    const int64_t before = elements_transposed(graph);
    choose_layouts(graph);
    drop_idle_transposes(graph);
    simplify(graph);
    merge_duplicates(graph);
    ASSERT_LE(elements_transposed(graph), before) << text;
    improved += elements_transposed(graph) < before;
  }
  EXPECT_GT(improved, 0);
}

}  // namespace
}  // namespace tercel::test
