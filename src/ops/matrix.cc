// Matrix products.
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
  };
}

}  // namespace tercel::ops
