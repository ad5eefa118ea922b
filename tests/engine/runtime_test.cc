#include <gmock/gmock.h>

#include <thread>

#include "engine/harness.h"
#include "ir/inference.h"
#include "ir/operator.h"
#include "ir/text_form.h"
#include "ops/operators.h"
#include "runtime/execution.h"
#include "support/support.h"

namespace tercel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Model model_of(const std::string& text) {
  return Model(compile(parse(text), {cpu::instruction_sets().data(), 2, true}));
}
Tensor zeros(Shape shape) { return {ElementType::Float32, std::move(shape)}; }

TEST(Runner, ExplainsEachMistakeAndStaysUsable) {
  Runner runner(
      model_of("input a: float32[n, 2]\ninput b: float32[n, m]\ny = Add(a, b)\noutput y"));
  const auto run_with = [&](const Shape& b) {
    return error_of([&] {
      runner.feed("b", zeros(b));
      runner.predict();
    });
  };
  EXPECT_EQ(error_of([&] { runner.feed("c", {}); }),
            "the model has no input 'c'; its inputs are: a, b");
  EXPECT_EQ(error_of([&] { runner.feed("a", Tensor(ElementType::Int8, {1, 2})); }),
            "input 'a' must be float32, got int8");
  EXPECT_EQ(error_of([&] { runner.feed("a", zeros({1, 3})); }),
            "input 'a' must have the shape [n, 2], got [1, 3]");
  EXPECT_EQ(run_with({3, 2}), "input 'a' is missing");
  runner.feed("a", zeros({3, 2}));
  EXPECT_THAT(run_with({4, 2}), HasSubstr("has n = 4, but before it n was 3"));
  EXPECT_THAT(run_with({3, 5}),
              HasSubstr("Add 'y': to broadcast [n, 2] with [n, m], a size must be 1 or 2, got 5"));
  EXPECT_THAT(error_of([&] { runner.fetch("y"); }), HasSubstr("until a run has succeeded"));
  EXPECT_EQ(run_with({3, 1}), "no error");
  EXPECT_THAT(runner.fetch("y").shape(), ElementsAre(3, 2));
  EXPECT_THAT(error_of([&] { runner.fetch("z"); }), HasSubstr("its outputs are: y"));
}

TEST(Runner, ResultsDoNotChangeBehindTheCaller) {
  Runner runner(model_of(
      "input x: float32[2]\ny = Add(x, x)\nv = Reshape(x, shape=[1, 2])\noutput y\noutput v"));
  Tensor x({2}, std::vector<float>{1, 2});
  runner.feed("x", x);
  runner.predict();
  const Tensor first = runner.fetch("y");
  x.values<float>()[0] = 5;
  EXPECT_THAT(elements_of(runner.fetch("v")), ElementsAre(1, 2));
  runner.predict();
  EXPECT_THAT(elements_of(first), ElementsAre(2, 4));
  EXPECT_THAT(elements_of(runner.fetch("y")), ElementsAre(10, 4));
}

TEST(Runner, RefusesIndicesAndOffsetsOutOfRange) {
  const Model gather = model_of(
      "input i: int64[n]\nconstant t: float32[3, 2]\ny = Gather(t, i, from_end=0)\noutput y");
  for (const int64_t index : {3L, -1L, INT64_MIN}) {
    EXPECT_THAT(error_of([&] { gather.run({{"i", Tensor({1}, std::vector{index})}}); }),
                HasSubstr("out of range for 3 entries"));
  }
  const Model attention =
      model_of("input x: float32[4, 2]\ninput o: int32[n]\ny = Attention(x, x, x, _, o)\noutput y");
  for (const std::vector<int32_t>& offsets :
       std::vector<std::vector<int32_t>>{{}, {0, 5}, {1, 4}, {0, 3, 2, 4}}) {
    EXPECT_THAT(
        error_of([&] {
          attention.run({{"x", zeros({4, 2})}, {"o", Tensor({std::ssize(offsets)}, offsets)}});
        }),
        HasSubstr("must rise from 0 to 4"));
  }
}

TEST(Model, ForgetsTheInputsOfARun) {
  const Model model = model_of("input x: float32[2]\ny = Relu(x)\noutput y");
  model.run({{"x", zeros({2})}});
  EXPECT_EQ(error_of([&] { model.run({}); }), "input 'x' is missing");
}

TEST(Model, ServesManyThreadsAtOnce) {
  const std::string text =
      "input x: float32[n, 128]\nconstant w: float32[128, 160]\ny = MatMul(x, w)\noutput y";
  const Model model = model_of(text);
  std::vector<std::jthread> callers;
  for (int64_t rows = 1; rows < 80; rows += 10) {
    const Tensor x = random_inputs(parse(text), {{"n", rows}}).at("x");
    callers.emplace_back([&model, x, expected = model.run({{"x", x}})[0]] {
      for (int i = 0; i < 30; ++i) ASSERT_TRUE(same_bits(model.run({{"x", x}})[0], expected));
    });
  }
}

TEST(Execution, FindsSizesThatDependOnTheData) {
  OperatorSet set = operators();
  set.add({.name = "Ones",
           .inputs = {"count"},
           .infer =
               [](Inference& node) {
                 const auto& count = node.input(0).contents;
                 node.output(ElementType::Float32, {count ? count->front() : node.unknown()});
               },
           .reference =
               [](const Call& call) {
                 std::fill_n(call.outputs[0].as<float>(), call.outputs[0].size, 1);
               }});
  const Model model(
      compile(parse_graph("input n: int64[]\ninput x: float32[2, 1]\nh = Relu(x)\nones = Ones(n)\n"
                          "y = Add(ones, h)\noutput y",
                          set, [](Tensor&) {}),
              {}));
  const auto run_with = [&](int64_t count) {
    return elements_of(model.run({{"n", Tensor({}, std::vector{count})},
                                  {"x", Tensor({2, 1}, std::vector<float>{1, 2})}})[0]);
  };
  EXPECT_THAT(run_with(1), ElementsAre(2, 3));
  EXPECT_THAT(run_with(3), ElementsAre(2, 2, 2, 3, 3, 3));
  EXPECT_THAT(error_of([&] { run_with(-1); }), HasSubstr("Ones 'ones': shape [-1] is negative"));
}

TEST(Arena, ReusesDeadValuesAndShrinksAfterALargeRun) {
  Execution execution(compile(
      parse("input x: float32[n]\na = Relu(x)\nb = Relu(a)\nc = Relu(b)\nd = Relu(c)\noutput d"),
      {}));
  execution.feed("x", zeros({4096}));
  execution.run();
  EXPECT_LE(execution.arena_capacity(), sizeof(float) * 3 * 4096);
  execution.feed("x", zeros({16}));
  for (int i = 0; i < 20; ++i) execution.run();
  EXPECT_LT(execution.arena_capacity(), 1024);
}

TEST(ArenaPlan, NeverOverlapsLiveBlocks) {
  std::mt19937 random(1);
  ArenaPlan plan;
  std::map<size_t, size_t> live;
  for (int i = 0; i < 3000; ++i) {
    if (!live.empty() && random() % 2 == 0) {
      const auto block = std::next(live.begin(), static_cast<int64_t>(random() % live.size()));
      plan.release(block->first);
      live.erase(block);
      continue;
    }
    const size_t bytes = random() % 500;
    ASSERT_TRUE(live.emplace(plan.allocate(bytes), bytes).second);
    size_t end = 0;
    for (const auto& [offset, size] : live) {
      ASSERT_TRUE(offset >= end && offset % 64 == 0);
      end = offset + size;
    }
    ASSERT_LE(end, plan.size());
  }
}

TEST(Runtime, MakesContiguousPartsInsideTheirConcatenation) {
  const std::string text = R"(input x: float32[n, 5]
    a = Exp(x)
    b = Softmax(x)
    y = Concat(a, x, b, axis=0)
    output y)";
  const Inputs inputs = random_inputs(parse(text), {{"n", 3}});
  Execution execution(compile(parse(text), {cpu::instruction_sets().data()}));
  execution.feed("x", inputs.at("x"));
  execution.run([](const Program::Step& step, const Call& call) {
    step.kernel.run(call);
    if (step.op->name != "Concat") return;
    EXPECT_EQ(call.inputs[0].data, call.outputs[0].data);
    EXPECT_EQ(call.inputs[2].data, call.outputs[0].as<float>() + 30);
  });
  EXPECT_LT(relative_error(execution.fetch("y"), run(compile(parse(text), {}), inputs)[0]), 1e-6);
}

}  // namespace
}  // namespace tercel::test
