// Rows that read a shape, change one, or make a tensor from one.
#include <algorithm>
#include <cmath>

#include "base/element_type.h"
#include "base/shape.h"
#include "import/onnx/term.h"
#include "ops/contents.h"

namespace tercel::onnx {
namespace {

Outputs shape(OnnxNode& node) {
  const Term x(node, 0);
  const int64_t rank = x.rank();
  const auto bound = [&](int64_t axis) {
    return std::max<int64_t>(axis < 0 ? axis + rank : axis, 0);
  };
  return node.integers_value(
      x.dims(bound(node.integer("start", 0)), bound(node.integer("end", rank))));
}

Outputs size(OnnxNode& node) { return node.integer_value(product(node.input(0)->shape)); }

// Sizes that both sides have cancel first, since a Dim cannot divide by a sum.
Dim remaining_size(Dims whole, const Dims& parts) {
  Dim divisor = 1;
  for (const Dim& part : parts) {
    const auto same = std::ranges::find(whole, part);
    if (same != whole.end()) {
      whole.erase(same);
    } else {
      divisor = divisor * part;
    }
  }
  return floor_divide(product(whole), divisor);
}

Outputs reshape(OnnxNode& node) {
  const Term x(node, 0);
  node.input(1);
  const Dims written = node.dims_of(1);
  const bool keeps_zeros = node.flag("allowzero");
  const auto open = std::ranges::count(written, Dim(-1));
  if (open > 1 || (open == 1 && keeps_zeros && std::ranges::count(written, Dim(0)) > 0)) {
    fail(ErrorCode::InvalidArgument, "the shape {} leaves a size undecided", to_string(written));
  }
  Dims shape = written;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && !keeps_zeros) shape[i] = x.dim(i);
  }
  if (open == 1) {
    const size_t axis = std::ranges::find(written, Dim(-1)) - written.begin();
    shape.erase(shape.begin() + axis);
    shape.insert(shape.begin() + axis, remaining_size(x.shape(), shape));
  }
  return x.reshape(shape);
}

Outputs flatten(OnnxNode& node) {
  const Term x(node, 0);
  const int64_t written = node.integer("axis", 1);
  const size_t axis = written == std::ssize(x.shape()) ? written : resolve_axis(written, x.rank());
  return x.reshape({product(x.dims(0, axis)), product(x.dims(axis))});
}

Outputs squeeze(OnnxNode& node) {
  Term x(node, 0);
  Integers axes = resolve_axes(moved_axes(node, 1, 13), x.rank());
  if (!axes.empty() || node.has(1)) return x.squeeze(axes);
  // The rank may not vary from run to run.
  for (size_t i = 0; i < x.rank(); ++i) {
    if (x.dim(i) == 1) axes.push_back(i);
    if (x.dim(i).constant()) continue;
    x = x.requiring(ops::is_equal(x.dim(i), 1), 0,
                    fmt::format("in a Squeeze without axes, the number of times that {} is 1",
                                to_string(x.dim(i))));
  }
  return x.squeeze(axes);
}

Outputs unsqueeze(OnnxNode& node) {
  const Term x(node, 0);
  Integers axes = moved_axes(node, 1, 13);
  axes = resolve_axes(axes, x.rank() + axes.size());
  std::ranges::sort(axes);
  Dims shape = x.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return x.reshape(shape);
}

Outputs constant_of_shape(OnnxNode& node) {
  const Term fill(
      node, node.has_attribute("value") ? node.constant(node.tensor("value")) : node.scalar(0));
  node.input(0);
  return fill.reshape({}).expand(node.dims_of(0));
}

Outputs range(OnnxNode& node) {
  node.ignore("stash_type");
  const Term start = Term(node, 0).wide().reshape({});
  const double step = node.number_of(2);
  if (step == 0) fail(ErrorCode::InvalidArgument, "the step must not be zero");
  Dim count;
  if (is_floating(start.type())) {
    double steps = (node.number_of(1) - node.number_of(0)) / step;
    // From 0 to 0.3 by 0.1 is three steps only in the precision that the numbers are written in.
    if (start.type() == ElementType::Float32) steps = static_cast<float>(steps);
    if (!(steps <= kMaxElements))
      fail(ErrorCode::InvalidArgument, "a range of {} steps is too long", steps);
    count = static_cast<int64_t>(std::max(std::ceil(steps), 0.0));
  } else {
    const int sign = step < 0 ? -1 : 1;
    count = max(ceil_divide((node.dim_of(1) - node.dim_of(0)) * sign, node.dim_of(2) * sign), 0);
  }
  Term values = Term::iota(node, {count}).cast(start.type());
  if (step != 1) values = values * Term(node, 2).wide().reshape({});
  if (start.value()->contents != Dims{0}) values = values + start;
  return values.cast(node.input(0)->type);
}

/// For each element of the last two axes, its column less its row.
Term diagonals(OnnxNode& node, const Term& x) {
  const Term rows = Term::iota(node, {x.dim(-2), 1});
  return Term::iota(node, {x.dim(-1)}) - rows;
}

Outputs eye_like(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2, 2);
  const ElementType type =
      node.has_attribute("dtype") ? element_type(node.integer("dtype")) : x.type();
  return diagonals(node, x).combine("Equal", Dim(node.integer("k", 0))).cast(type);
}

Outputs trilu(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(2);
  const Term offsets = diagonals(node, x);
  const Term edge = node.has(1) ? Term(node, 1).reshape({}) : offsets.like(0);
  return x.where(node.flag("upper", true) ? edge.combine("LessOrEqual", offsets)
                                          : offsets.combine("LessOrEqual", edge),
                 0);
}

Outputs one_hot(OnnxNode& node) {
  Term indices = Term(node, 0).cast(ElementType::Int64);
  const Dim depth = node.dim_of(1);
  const size_t axis = node.axis("axis", -1, indices.rank() + 1);
  if (node.opset() >= 11) indices = (indices + depth).where(indices < 0, indices);
  const Term classes = Term::iota(node, {depth}).leading(indices.rank() + 1 - axis);
  const Term hot = indices.unsqueeze(axis).combine("Equal", classes);
  return Term(node, 2).reshape({2}).gather(hot.cast(ElementType::Int32));
}

}  // namespace

std::vector<Row> shape_rows() {
  return {
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"Flatten", flatten},
      {"OneHot", one_hot},
      {"Range", range},
      {"Reshape", reshape},
      {"Shape", shape},
      {"Size", size},
      {"Squeeze", squeeze},
      {"Trilu", trilu},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace tercel::onnx
