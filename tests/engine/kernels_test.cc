// Each row of the kernel table, at every tail length, with its buffers against guard pages.
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "base/memory.h"
#include "base/shape.h"
#include "cpu/kernels/product.h"
#include "engine/harness.h"

namespace tercel::test {
namespace {

using namespace cpu;

// Floats that end where a page that cannot be touched begins.
class Guarded {
 public:
  explicit Guarded(const std::vector<float>& values)
      : count_(values.size()), memory_(guarded_memory(count_ * sizeof(float))) {
    std::ranges::copy(values, +*this);
  }
  Guarded(size_t count, unsigned seed) : Guarded(random_floats(count, seed)) {}

  operator float*() const { return reinterpret_cast<float*>(memory_.get()); }
  Tensor tensor() const {
    return Tensor::view(ElementType::Float32, {static_cast<int64_t>(count_)}, +*this, memory_);
  }

 private:
  size_t count_;
  std::shared_ptr<std::byte> memory_;
};

// x * weight + bias + residual.
struct Problem {
  size_t rows, depth, columns;
  bool transposed = false;
  Guarded x{rows * depth, 1};
  Guarded weight{depth * columns, 2};
  Guarded bias{columns, 3};
  Guarded residual{rows * columns, 4};
  std::string_view format;

  MatrixView weights() const {
    return transposed ? MatrixView{weight, 1, depth} : MatrixView{weight, columns};
  }

  Tensor solve(const ProductFormat& wanted, size_t threads = 1, size_t first_row = 0) {
    PackedColumns packed(wanted, depth, columns);
    const auto memory = allocate_zeroed(packed.bytes());
    packed.pack_weights(weights(), memory.get(), threads, [](size_t, size_t) {});
    format = packed.format().name;
    const Product product(packed, rows - first_row, threads);
    const Guarded scratch(std::vector<float>(product.scratch_bytes() / sizeof(float), NAN));
    const Guarded out(std::vector<float>((rows - first_row) * columns, NAN));
    product.run(x + first_row * depth, depth,
                {out, columns, {bias, residual + first_row * columns}},
                reinterpret_cast<std::byte*>(+scratch));
    return out.tensor();
  }

  Tensor expected() const {
    std::vector<float> result;
    const MatrixView w = weights();
    const float* left = x;
    for (size_t i = 0; i < rows * columns; ++i) {
      double sum = double{bias[i % columns]} + residual[i];
      for (size_t k = 0; k < depth; ++k) {
        sum += double{left[i / columns * depth + k]} *
               w.data[k * w.row_stride + i % columns * w.column_stride];
      }
      result.push_back(static_cast<float>(sum));
    }
    return {{std::ssize(result)}, result};
  }
};

class Kernels : public testing::TestWithParam<size_t> {
 protected:
  const InstructionSet& set = instruction_sets()[GetParam()];
  const ProductFormat& format = *set.weights;
};

TEST_P(Kernels, ProductIsRightAtEveryTail) {
  for (size_t rows = 1; rows <= format.tile_rows + 1; ++rows) {
    for (size_t columns = 1; columns <= format.tile_columns + 1; ++columns) {
      Problem problem{rows, 16 + (rows + columns) % 9, columns, (rows + columns) % 2 == 0};
      ASSERT_LT(relative_error(problem.solve(format), problem.expected()), 1e-5)
          << rows << " by " << columns;
    }
  }
  for (const size_t depth :
       {0UL, 1UL, 3UL, format.block_depth, format.block_depth + 1, 2 * format.block_depth + 7}) {
    Problem problem{9, depth, 150, true};
    ASSERT_LT(relative_error(problem.solve(format), problem.expected()), 2e-6) << depth;
  }
}

TEST_P(Kernels, ARowsProductDependsOnNothingElse) {
  Problem problem{401, 390, 77};
  const Tensor whole = problem.solve(format);
  EXPECT_EQ(problem.format, format.name);
  for (const size_t threads : {2, 3, 64})
    EXPECT_TRUE(same_bits(problem.solve(format, threads), whole)) << threads;
  for (const size_t first_row : {1, 203, 398, 400}) {
    const Tensor part = problem.solve(format, 2, first_row);
    EXPECT_TRUE(std::ranges::equal(part.bytes(), whole.bytes().last(part.bytes().size())))
        << first_row;
  }
}

TEST_P(Kernels, ProductHoldsRowsOfAnyMagnitude) {
  for (const float scale : {0.0F, 1e-30F, 1e-10F, 1e10F, 1e30F}) {
    Problem problem{3, 300, 40};
    std::fill_n(+problem.bias, 40, 0.0F);
    std::fill_n(+problem.residual, 120, 0.0F);
    for (size_t i = 0; i < 900; ++i) problem.x[i] *= scale;
    EXPECT_LT(relative_error(problem.solve(format), problem.expected()), 2e-6) << scale;
  }
  Problem problem{6, 300, 40};
  problem.x[7] = INFINITY;
  problem.x[900 + 299] = NAN;
  EXPECT_LT(relative_error(problem.solve(format), problem.expected()), 2e-6);
}

TEST_P(Kernels, ProductHoldsUnevenWeights) {
  // A huge input channel that meets tiny weights.
  Problem channel{4, 200, 64};
  for (size_t i = 0; i < 4; ++i) channel.x[i * 200 + 5] *= 1e6F;
  for (size_t i = 0; i < 64; ++i) channel.weight[5UL * 64 + i] *= 1e-6F;
  EXPECT_LT(relative_error(channel.solve(format), channel.expected()), 2e-6);

  Problem infinite{4, 200, 64};
  infinite.weight[777] = -INFINITY;
  EXPECT_LT(relative_error(infinite.solve(format), infinite.expected()), 2e-6);

  // A selection, which must be exact.
  Problem identity{4, 64, 64};
  std::fill_n(+identity.bias, 64, 0.0F);
  std::fill_n(+identity.residual, 4 * 64, 0.0F);
  for (size_t i = 0; i < 4096; ++i) identity.weight[i] = i % 65 == 0 ? 1 : 0;
  EXPECT_TRUE(same_bits(identity.solve(format), identity.x.tensor()));
}

TEST_P(Kernels, FunctionsAreAccurateEverywhere) {
  std::vector<float> x{NAN, 1e30F, -1e30F, INFINITY, 1e-20F};
  for (int i = -2000; i <= 2000; ++i) x.push_back(static_cast<float>(i * std::abs(i)) * 3e-5F);
  for (const std::string op : {"Gelu", "GeluTanh", "Relu", "Sigmoid", "Silu", "Tanh"}) {
    const Guarded values(x);
    const auto program = compile(parse("input x: float32[n]\ny = " + op + "(x)\noutput y"), {});
    const std::vector<double> expected = elements_of(run(program, {{"x", values.tensor()}})[0]);
    set.rows->unary(op)(values, values, 1, x.size(), 0);
    EXPECT_TRUE(std::isnan(values[0])) << op;
    for (size_t i = 1; i < x.size(); ++i) {
      if (values[i] == expected[i]) continue;
      const double tolerance =
          6e-7 * std::max<double>(std::abs(expected[i]),
                                  op == "Sigmoid" ? 1 : std::min(1.0F, std::abs(x[i])));
      ASSERT_NEAR(values[i], expected[i], tolerance) << op << " of " << x[i];
    }
  }
}

TEST_P(Kernels, FunctionsHoldTheirRelativeErrorAndTheirLimits) {
  std::vector<float> x{NAN, INFINITY, 0, 0.5F, 1.5F, 2.5F, 3, 88.7F, 89, 8388609, 1e30F, 1e-30F};
  for (int i = 1; i <= 2000; ++i) x.push_back(static_cast<float>(i * i) * 2e-5F);
  for (size_t i = x.size(); i-- > 0;) x.push_back(-x[i]);
  for (const std::string op : {"Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "HardSwish", "Log",
                               "Neg", "Reciprocal", "Round", "Sign", "Sin", "Softplus", "Sqrt"}) {
    const Guarded values(x);
    const auto program = compile(parse("input x: float32[n]\ny = " + op + "(x)\noutput y"), {});
    const std::vector<double> expected = elements_of(run(program, {{"x", values.tensor()}})[0]);
    set.rows->unary(op)(values, values, 1, x.size(), 0);
    for (size_t i = 0; i < x.size(); ++i) {
      if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
      ASSERT_NEAR(values[i], expected[i], 6e-7 * std::min(std::abs(expected[i]), 1e39))
          << op << " of " << x[i];
    }
  }
}

// The harness puts each kernel's operands against guard pages.
TEST_P(Kernels, OperatorsAreRightAtEveryTail) {
  const std::string graph = R"(input x: float32[2, 5, 7, n]
input row: float32[n]
input matrix: float32[2, 1, n, n]
planes = Transpose(x, order=[0, 3, 1, 2])
pixels = Transpose(planes, order=[0, 2, 3, 1])
chain = Elementwise(x, row, program="Mul 0 1; Clip 2 -0.25 0.5; Less 3 1; Where 4 0 3")
padded = Pad(x, before=[0, 0, 1, n], after=[0, 1, 0, 2], value=3)
joined = Concat(x, x, axis=3)
pooled = Pool(x, kernel=[2, 3], strides=[1, 2], pads=[1, 1, 0, 1])
means = Reduce(x, function=mean, axes=[1, 2])
least = Reduce(x, function=min, axes=[3])
larger = Resize(x, shape=[2, 10, 14, n], mode=linear)
longer = Resize(x, shape=[2, 5, 7, 2 * n + 1], mode=cubic)
across = Softmax(x, axis=1)
along = Softmax(x)
product = MatMul(x, matrix)
weighed = MatMul(row, matrix)
dotted = MatMul(row, matrix, transposed=1)
)";
  std::string outputs;
  for (const Graph parsed = parse(graph); const Node& node : parsed.nodes())
    outputs += "output " + node.name + "\n";
  const auto reference = compile(parse(graph + outputs), {});
  const auto tuned = compile(parse(graph + outputs), {&set});
  for (const Program::Step& step : tuned->steps) EXPECT_NE(step.kernel.name, "reference");
  for (int64_t n = 1; n <= 83; n += n < 18 ? 1 : 13) {
    const Inputs inputs = random_inputs(parse(graph), {{"n", n}});
    const auto expected = run(reference, inputs);
    const auto actual = run(tuned, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(relative_error(actual[i], expected[i]), 2e-6) << tuned->outputs[i].name << " " << n;
  }
}

TEST_P(Kernels, RowsAreRightAtEveryTail) {
  const auto program =
      compile(parse("input a: float32[n]\ninput b: float32[n]\nsum = Add(a, b)\np = Softmax(sum)\n"
                    "norm = LayerNorm(a, b, a, b)\noutput sum\noutput p\noutput norm"),
              {});
  for (size_t count = 1; count <= 35; ++count) {
    const Guarded a(count, 1);
    const Guarded b(count, 2);
    const Guarded out(count, 3);
    const auto expected = run(program, {{"a", a.tensor()}, {"b", b.tensor()}});
    set.rows->binary("Add")(a, b, out, count);
    EXPECT_TRUE(same_bits(out.tensor(), expected[0])) << count;
    set.rows->softmax(a, 1, b, out, count);
    EXPECT_LT(relative_error(out.tensor(), expected[1]), 1e-6) << count;
    set.rows->layer_norm(a, b, b, a, 1e-5F, true, out, count);
    EXPECT_LT(relative_error(out.tensor(), expected[2]), 1e-5) << count;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Kernels, testing::Range<size_t>(0, instruction_sets().size()));

}  // namespace
}  // namespace tercel::test
