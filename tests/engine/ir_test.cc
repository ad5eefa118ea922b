#include <gmock/gmock.h>

#include <cmath>

#include "engine/harness.h"
#include "ir/builder.h"
#include "ir/text_form.h"
#include "ir/verifier.h"
#include "support/support.h"

namespace tercel::test {
namespace {

using testing::HasSubstr;

TEST(Dim, HasOneFormForEqualPolynomials) {
  const Dim n = Dim::symbol(0, "n");
  const Dim m = Dim::symbol(1, "m");
  EXPECT_EQ(n * (m + 1), m * n + n);
  EXPECT_EQ(floor_divide(n * m * 12 + n * 4, n * 4), m * 3 + 1);
  EXPECT_EQ(floor_divide((n + 2) * 12, n + 2), 12);
  EXPECT_EQ(floor_divide(floor_divide(n + 1, 2) + 1, 2), floor_divide(n + 3, 4));
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(max(n - n, m), m);
  EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(m, n));
  EXPECT_EQ(to_string(n * n * 2 - m - 1), "-m + 2*n*n - 1");
}

TEST(Dim, RefusesOverflowAndDivisionByZero) {
  const Dim n = Dim::symbol(0, "n");
  EXPECT_THAT(error_of([&] { (n * n).evaluate(Integers{1L << 40}); }), HasSubstr("overflows"));
  EXPECT_THAT(error_of([&] { floor_divide(7, n).evaluate(Integers{0}); }), HasSubstr("by zero"));
}

// A random expression, and its value by plain arithmetic.
std::pair<Dim, int64_t> random_expression(std::mt19937& random, const Integers& symbols,
                                          int depth) {
  const size_t kind = random() % (depth == 0 ? 2 : 8);
  const auto pick = static_cast<int64_t>(random() % 12);
  if (kind == 0) return {pick - 3, pick - 3};
  if (kind == 1) return {Dim::symbol(pick % 3, std::string(1, "abc"[pick % 3])), symbols[pick % 3]};
  const auto [a, x] = random_expression(random, symbols, depth - 1);
  const auto [b, y] = random_expression(random, symbols, depth - 1);
  if (kind == 2) return {a - b, x - y};
  if (kind == 3) return {a * b, x * y};
  if (kind == 4) return {min(a, b), std::min(x, y)};
  if (kind == 5) return {max(a, b), std::max(x, y)};
  if (kind == 6 && y != 0) return {floor_divide(a, b), std::floor(static_cast<double>(x) / y)};
  return {a + b, x + y};
}

TEST(Dim, SimplifyingNeverChangesAValue) {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    Integers symbols(3);
    for (int64_t& symbol : symbols) symbol = static_cast<int64_t>(random() % 9);
    const auto [dim, value] = random_expression(random, symbols, 4);
    ASSERT_EQ(dim.evaluate(symbols), value)
        << to_string(dim) << " at " << testing::PrintToString(symbols);
    ASSERT_TRUE(value >= 0 || !dim.is_nonnegative()) << to_string(dim);
  }
}

TEST(TextForm, PrintsWhatItReads) {
  const std::string text = R"(input x: float32[n, 8]
input "odd name:0": int64[2]
constant w: float32[4, 8]
constant b: float32[4] = {0.5, -1, 0.1, inf}
h = Linear(x, w, b, transposed=1, activation="Gelu"): float32[n, 4]
g = LayerNorm(h, _, b, epsilon=0.001): float32[n, 4]
sizes = Dimensions(values=[floordiv(n + 1, 2) - 3, min(3, n)]): int64[2]
y = Reshape(g, shape=[2*n, 2]): float32[2*n, 2]
output y
output other = sizes
)";
  EXPECT_EQ(to_text(parse(text)), text);
}

TEST(Builder, NamesTheNodeAndWhatItExpected) {
  const auto error = [](const std::string& line) {
    return error_of([&] {
      parse("input x: float32[n, 8]\ninput i: int64[3]\nconstant w: float32[7, 2]\n" + line);
    });
  };
  EXPECT_EQ(error("y = MatMul(x, w)"),
            "line 4: MatMul 'y': to multiply [n, 8] by [7, 2], the inner size must be 7, got 8");
  EXPECT_THAT(error("y = Add(x, i)"), HasSubstr("input 'b' must be float32, got int64"));
  EXPECT_THAT(error("y = Add(x, w)"), HasSubstr("to broadcast [n, 8] with [7, 2]"));
  EXPECT_THAT(error("y = Add(x)"), HasSubstr("input 'b' is missing"));
  EXPECT_THAT(error("y = Relu(x, x)"), HasSubstr("at most 1 inputs"));
  EXPECT_THAT(error("y = Softmax(x, axis=2)"), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(error("y = Softmax(x, axes=2)"), HasSubstr("no attribute 'axes'"));
  EXPECT_THAT(error("y = Relu(z)"), HasSubstr("'z' is not defined"));
  EXPECT_THAT(error("y = Magic(x)"), HasSubstr("no operator Magic"));
}

TEST(Builder, LeavesTheGraphAloneWhenItRefusesANode) {
  Graph graph = parse("input x: float32[n]\ny = Relu(x)\noutput y");
  const std::string before = to_text(graph);
  EXPECT_THAT(error_of([&] { Builder(graph).add("Softmax", graph.inputs(), {{"axis", "last"}}); }),
              HasSubstr("attribute 'axis' must be an integer, not a text"));
  EXPECT_EQ(to_text(graph), before);
  verify(graph);
}

TEST(Verifier, FindsEachKindOfDamage) {
  const auto error = [](void (*damage)(Graph&)) {
    Graph graph = parse("input x: float32[3]\nh = Relu(x)\ny = Tanh(h)\noutput y");
    damage(graph);
    return error_of([&] { verify(graph); });
  };
  EXPECT_EQ(error([](Graph&) {}), "no error");
  EXPECT_THAT(error([](Graph& g) { g.nodes().reverse(); }),
              HasSubstr("'h' is read before it is defined"));
  EXPECT_THAT(error([](Graph& g) { g.inputs()[0]->readers.clear(); }), HasSubstr("wrong readers"));
  EXPECT_THAT(error([](Graph& g) { g.outputs()[0].value->shape = {4}; }),
              HasSubstr("Tanh 'y': the outputs"));
}

}  // namespace
}  // namespace tercel::test
