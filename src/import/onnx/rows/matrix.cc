// Rows of matrix products.
#include <algorithm>

#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

Outputs gemm(OnnxNode& node) {
  Term a = (node.opset() < 29 ? Term(node, 0).with_rank(2, 2) : Term(node, 0)).wide();
  if (node.flag("transA") && a.rank() > 1) a = a.move_axis(-1, -2);
  const Term b = Term(node, 1).with_rank(2, 2).wide();
  Term y(node, node.add("MatMul", {a.value(), b.value()},
                        {{"transposed", int64_t{node.flag("transB")}}}));
  y = y.scaled(node.number("alpha", 1));
  const double beta = node.number("beta", 1);
  if (node.optional_input(2) && beta != 0)
    y = (y + Term(node, 2).wide().scaled(beta)).reshape(y.shape());
  return y.cast(node.input(0)->type);
}

Outputs grouped_matmul(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2, 2).wide();
  const Term weights = Term(node, 1).with_rank(3, 3).wide();
  const Term groups = Term(node, 2).with_rank(2, 2);
  const Term rows = x.reshape({x.dim(0), 1, 1, x.dim(1)});
  Term y(node, node.add("MatMul", {rows.value(), weights.gather(groups).value()},
                        {{"transposed", int64_t{node.flag("transB")}}}));
  y = y.squeeze({2});
  if (node.has(3)) y = y + Term(node, 3).wide().gather(groups);
  return y.cast(node.input(0)->type);
}

/// An operand of Einsum, with a letter for each axis. The axes of an ellipsis have the codes from
/// 1 up, counted from its end, since that is how they broadcast.
struct Labelled {
  Term term;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

std::string those(std::string labels, FunctionRef<bool(char)> keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

std::string letters_of(const std::string& text) {
  return those(text, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); });
}

std::string labels_of(std::string text, size_t ellipsis_rank) {
  const size_t dots = text.find("...");
  if (dots != text.npos) text.erase(dots, 3);
  if (text != letters_of(text))
    fail(ErrorCode::InvalidFile, "'{}' is not a term of an equation", text);
  for (size_t i = 1; dots != text.npos && i <= ellipsis_rank; ++i)
    text.insert(dots, 1, static_cast<char>(i));
  return text;
}

Term arranged(const Labelled& x, const std::string& order) {
  Integers axes;
  for (const char label : order) axes.push_back(x.labels.find(label));
  return x.term.transpose(axes);
}

/// Takes the diagonal of the axes that share a label.
Labelled without_repeats(OnnxNode& node, Labelled x) {
  for (size_t first = 0; first < x.labels.size();) {
    const size_t second = x.labels.find(x.labels[first], first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    const Dim size = x.term.dim(first);
    const Term square = x.term.requiring(x.term.dim(second), size, "the size of a repeated axis")
                            .move_axis(second, first);
    const Term line = square.reshape(
        joined(joined(square.dims(0, first), {size * size}), square.dims(first + 2)));
    x.term = line.gather(Term::iota(node, {size}) * (size + 1), first);
    x.labels.erase(second, 1);
  }
  return x;
}

/// Sums over the axes whose labels are not `needed`.
Labelled summed(const Labelled& x, const std::string& needed) {
  Integers axes;
  for (size_t i = 0; i < x.labels.size(); ++i) {
    if (!has(needed, x.labels[i])) axes.push_back(i);
  }
  return {x.term.reduce("sum", axes).squeeze(axes),
          those(x.labels, [&](char c) { return has(needed, c); })};
}

Labelled contracted(Labelled a, Labelled b, const std::string& needed) {
  a = summed(a, needed + b.labels);
  b = summed(b, needed + a.labels);
  const std::string batch =
      those(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
  const std::string inner = those(a.labels, [&](char c) { return !has(needed, c); });
  const std::string rows = those(a.labels, [&](char c) { return !has(b.labels, c); });
  const std::string columns = those(b.labels, [&](char c) { return !has(a.labels, c); });
  const Term left = arranged(a, batch + rows + inner);
  const Term right = arranged(b, batch + inner + columns);
  const size_t depth = batch.size() + rows.size();
  const size_t width = batch.size() + inner.size();
  Dims shared = left.dims(depth);
  for (size_t i = 0; i < shared.size(); ++i)
    shared[i] = broadcast(shared[i], right.dim(batch.size() + i));
  const Dims row_sizes = left.dims(batch.size(), depth);
  const Dims column_sizes = right.dims(width);
  const Term matrix =
      left.expand(joined(left.dims(0, depth), shared))
          .reshape(joined(left.dims(0, batch.size()), {product(row_sizes), product(shared)}));
  const Term y = matrix.combine(
      "MatMul",
      right.expand(joined(joined(right.dims(0, batch.size()), shared), column_sizes))
          .reshape(joined(right.dims(0, batch.size()), {product(shared), product(column_sizes)})));
  return {y.reshape(joined(joined(y.dims(0, batch.size()), row_sizes), column_sizes)),
          batch + rows + columns};
}

Outputs einsum(OnnxNode& node) {
  const std::string equation = those(node.text("equation"), [](char c) { return c != ' '; });
  const size_t arrow = equation.find("->");
  std::vector<Labelled> operands;
  std::string all;
  size_t widest = 0;
  for (std::string rest = equation.substr(0, arrow) + ","; !rest.empty();) {
    const std::string text = rest.substr(0, rest.find(','));
    rest.erase(0, text.size() + 1);
    const Term x = Term(node, operands.size()).with_rank(letters_of(text).size()).wide();
    const size_t ellipsis_rank = x.rank() - letters_of(text).size();
    const std::string labels = labels_of(text, ellipsis_rank);
    operands.push_back(without_repeats(node, {x.with_rank(0, labels.size()), labels}));
    widest = std::max(widest, ellipsis_rank);
    all += labels;
  }
  std::string once =
      those(letters_of(all), [&](char c) { return std::ranges::count(all, c) == 1; });
  std::ranges::sort(once);
  const std::string wanted =
      labels_of(arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), widest);

  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = wanted;
    for (size_t j = i + 1; j < operands.size(); ++j) needed += operands[j].labels;
    result = contracted(result, operands[i], needed);
  }
  result = summed(result, wanted);
  if (result.labels.size() != wanted.size()) {
    fail(ErrorCode::InvalidFile, "the output of '{}' must have distinct labels of the inputs",
         equation);
  }
  return arranged(result, wanted).cast(node.input(0)->type);
}

}  // namespace

std::vector<Row> matrix_rows() {
  return {
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
  };
}

}  // namespace tercel::onnx
