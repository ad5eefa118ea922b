// Matrix products and determinants.
#include <algorithm>

#include "base/element_type.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

// The shape of a times b, where `transposed` says that b is [..., columns, depth].
Dims product_shape(Inference& node) {
  node.require_same_type(0);
  node.require_rank(0, 1, kMaxRank);
  const bool transposed = node.attributes().flag("transposed");
  node.require_rank(1, transposed ? 2 : 1, kMaxRank);
  const Dims& a = node.input(0).shape;
  Dims b = node.input(1).shape;
  if (transposed) std::swap(b[b.size() - 2], b.back());
  const auto batch = [](const Dims& shape) {
    return Dims(shape.begin(), shape.end() - std::min<size_t>(2, shape.size()));
  };
  node.require_equal(
      a.back(), b[batch(b).size()],
      fmt::format("to multiply {} by {}, the inner size", to_string(a), to_string(b)));
  Dims shape = node.broadcast(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

void infer_matmul(Inference& node) { node.output(node.input(0).type, product_shape(node)); }

template <class T>
void multiply(const Call& call) {
  const Operand& a = call.inputs[0];
  const Operand& b = call.inputs[1];
  const Operand& output = call.outputs[0];
  const bool transposed = call.attributes.flag("transposed");
  const size_t rows = a.rank() > 1 ? a.dim(-2) : 1;
  const size_t depth = a.dim(-1);
  const size_t columns = b.rank() > 1 ? b.dim(transposed ? -2 : -1) : 1;
  const auto batch = output.shape.first(output.rank() - (a.rank() > 1) - (b.rank() > 1));
  const auto matrices = [&](const Operand& x) {
    return broadcast_offsets(x.shape.first(x.rank() - std::min<size_t>(2, x.rank())), batch);
  };
  const Integers a_matrices = matrices(a);
  const Integers b_matrices = matrices(b);
  const std::vector<T> left = read<T>(a);
  const std::vector<T> right = read<T>(b);

  std::vector<T> result;
  for (size_t n = 0; n < a_matrices.size(); ++n) {
    const T* x = left.data() + a_matrices[n] * rows * depth;
    const T* y = right.data() + b_matrices[n] * depth * columns;
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns; ++j) {
        T sum = 0;
        for (size_t k = 0; k < depth; ++k) {
          sum += x[i * depth + k] * y[transposed ? j * depth + k : k * columns + j];
        }
        result.push_back(sum);
      }
    }
  }
  write(output, result);
}

void matmul(const Call& call) {
  is_floating(call.inputs[0].type) ? multiply<double>(call) : multiply<uint64_t>(call);
}

void infer_linear(Inference& node) {
  node.require_floating(0);
  node.require_rank(1, 2, 2);
  const Dims shape = product_shape(node);
  node.require_shape(2, {shape.back()});
  node.require_shape(3, shape);
  node.output(node.input(0).type, shape);
}

std::vector<Value*> decompose_linear(Builder& builder, const Node& node) {
  Value* y = builder.add("MatMul", {node.input(0), node.input(1)},
                         {{"transposed", node.attributes.integer("transposed")}});
  for (Value* addend : {node.input(2), node.input(3)}) {
    if (addend != nullptr) y = builder.add("Add", {y, addend});
  }
  const std::string& activation = node.attributes.text("activation");
  return {activation.empty() ? y : builder.add(activation, {y})};
}

void infer_determinant(Inference& node) {
  node.require_floating(0);
  node.require_rank(0, 2, kMaxRank);
  const Dims& shape = node.input(0).shape;
  node.require_equal(shape.back(), shape[shape.size() - 2], "the number of columns");
  node.output(node.input(0).type, Dims(shape.begin(), shape.end() - 2));
}

// Gaussian elimination with partial pivoting.
double determinant_of(double* matrix, size_t size) {
  const auto row = [&](size_t index) { return matrix + index * size; };
  double result = 1;
  for (size_t k = 0; k < size; ++k) {
    size_t pivot = k;
    for (size_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    result *= pivot == k ? row(k)[k] : -row(k)[k];
    for (size_t i = k + 1; i < size && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (size_t j = k; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

void determinant(const Call& call) {
  Numbers matrices = read(call.inputs[0]);
  const size_t size = call.inputs[0].dim(-1);
  Numbers results(call.outputs[0].size);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = determinant_of(matrices.data() + i * size * size, size);
  write(call.outputs[0], results);
}

}  // namespace

std::vector<Operator> matrix_family() {
  return {
      // NumPy's matmul. With `transposed`, the last two axes of b are swapped first.
      {.name = "MatMul",
       .inputs = {"a", "b"},
       .attributes = {{"transposed", 0}},
       .infer = infer_matmul,
       .reference = matmul},
      // activation(x * weight + bias + residual), where `activation` names a unary operator.
      {.name = "Linear",
       .inputs = {"x", "weight", "bias?", "residual?"},
       .attributes = {{"transposed", 0}, {"activation", ""}},
       .infer = infer_linear,
       .decompose = decompose_linear},
      {.name = "Det", .inputs = {"x"}, .infer = infer_determinant, .reference = determinant},
  };
}

}  // namespace tercel::ops
