// Rows that slide a window: convolution, pooling and their inverses. ONNX has the channels second,
// and the IR has them last.
#include <algorithm>

#include "base/shape.h"
#include "import/onnx/term.h"
#include "ops/window.h"

namespace tercel::onnx {
namespace {

enum class AutoPad : uint8_t { Explicit, Valid, Upper, Lower };

AutoPad auto_pad(OnnxNode& node) {
  if (node.text("auto_pad", "").empty()) return AutoPad::Explicit;
  return static_cast<AutoPad>(
      choice(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

struct Geometry : ops::Window {
  /// Without regard to `auto_pad`.
  Geometry(OnnxNode& node, const Integers& sizes)
      : Window({{"strides", node.integers("strides")},
                {"dilations", node.integers("dilations")},
                {"pads", moved_dims(node, "pads", 0, INT64_MAX)}},
               sizes) {}

  size_t rank() const { return kernel.size(); }
  int64_t reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Attributes attributes() const {
    return {{"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  /// Shares `total` between the two ends of an axis. An odd one goes to the end for SAME_UPPER.
  void share(size_t axis, const Dim& total, AutoPad mode) {
    const Dim half = floor_divide(total, 2);
    pads[axis] = mode == AutoPad::Upper ? half : total - half;
    pads[rank() + axis] = total - pads[axis];
  }

  /// How many windows fit along an axis of `length`.
  Dim steps(size_t axis, const Dim& length) const {
    return floor_divide(length + pads[axis] + pads[rank() + axis] - reach(axis), strides[axis]) + 1;
  }

  /// The length whose windows, with the padding cut off, exactly cover `count` steps.
  Dim covered(size_t axis, const Dim& count) const {
    return (count - 1) * strides[axis] + reach(axis) - pads[axis] - pads[rank() + axis];
  }

  /// For each tap and each window, as [taps, windows], where it lies along the padded axis.
  Term positions(OnnxNode& node, size_t axis, const Dims& counts) const {
    const Term taps =
        (Term::iota(node, {kernel[axis]}) * Dim(dilations[axis])).leading(2 * rank() - axis);
    const Term starts =
        (Term::iota(node, {counts[axis]}) * Dim(strides[axis])).leading(rank() - axis);
    const Dims sizes(kernel.begin(), kernel.end());
    return (taps + starts).expand(joined(sizes, counts)).reshape({product(sizes), product(counts)});
  }
};

Geometry sliding(OnnxNode& node, const Term& x, const Integers& kernel) {
  x.with_rank(kernel.size() + 2, kernel.size() + 2);
  Geometry window(node, kernel);
  const AutoPad mode = auto_pad(node);
  for (size_t i = 0; mode != AutoPad::Explicit && i < window.rank(); ++i) {
    const Dim& length = x.dim(i + 2);
    const Dim needed =
        (ceil_divide(length, window.strides[i]) - 1) * window.strides[i] + window.reach(i);
    window.share(i, mode == AutoPad::Valid ? 0 : max(needed - length, 0), mode);
  }
  return window;
}

Integers kernel_of(OnnxNode& node, const Term& weight) {
  Integers kernel;
  for (const Dim& size : weight.with_rank(3).dims(2)) kernel.push_back(node.known(size));
  const Integers written = node.integers("kernel_shape");
  if (!written.empty() && constants_of(weight.dims(2)) && written != kernel) {
    fail(ErrorCode::InvalidFile, "'kernel_shape' is {}, but the weight's shape is {}",
         to_string(written), to_string(weight.shape()));
  }
  return kernel;
}

Term convolution(OnnxNode& node, std::string_view op, const Geometry& window) {
  const Term x(node, 0);
  Value* y = node.add(op,
                      {x.wide().move_axis(1, -1).value(), Term(node, 1).wide().value(),
                       node.has(2) ? Term(node, 2).wide().value() : nullptr},
                      window.attributes().set("groups", node.integer("group", 1)));
  return Term(node, y).move_axis(-1, 1).cast(x.type());
}

Outputs conv(OnnxNode& node) {
  return convolution(node, "Conv", sliding(node, Term(node, 0), kernel_of(node, Term(node, 1))));
}

Outputs conv_transpose(OnnxNode& node) {
  const Term weight(node, 1);
  Geometry window(node, kernel_of(node, weight));
  const size_t rank = window.rank();
  const Term x = Term(node, 0).with_rank(rank + 2, rank + 2);
  const AutoPad mode = auto_pad(node);
  Integers extra = node.integers("output_padding");
  if (extra.empty()) extra.resize(rank);
  require_length("output_padding", extra.size(), rank);
  Integers wanted = node.integers("output_shape");
  if (wanted.size() == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) require_length("output_shape", wanted.size(), rank);
  for (size_t i = 0; i < rank; ++i) {
    if (!wanted.empty() || mode != AutoPad::Explicit) window.share(i, 0, mode);
    if (!wanted.empty() || mode == AutoPad::Upper || mode == AutoPad::Lower) {
      const Dim length = wanted.empty() ? x.dim(i + 2) * window.strides[i] : wanted[i];
      const Dim excess = window.covered(i, x.dim(i + 2)) + extra[i] - length;
      // An output that is longer than the windows reach grows at its end.
      window.share(i, max(excess, 0), mode);
      window.pads[rank + i] = excess - window.pads[i];
    }
    window.pads[rank + i] = window.pads[rank + i] - extra[i];
  }
  return convolution(node, "ConvTranspose", window);
}

Attributes pooling(OnnxNode& node, const Geometry& window) {
  const bool ceil = node.flag("ceil_mode") && auto_pad(node) != AutoPad::Upper &&
                    auto_pad(node) != AutoPad::Lower;
  return window.attributes().set("kernel", window.kernel).set("ceil", int64_t{ceil});
}

Attributes pooling(OnnxNode& node, const Term& x) {
  return pooling(node, sliding(node, x, node.integers("kernel_shape")));
}

Term pooled(const Term& x, const Attributes& attributes, std::string_view op = "Pool") {
  return x.move_axis(1, -1).apply(op, attributes).move_axis(-1, 1);
}

Outputs average_pool(OnnxNode& node) {
  const Term x(node, 0);
  return pooled(x, pooling(node, x)
                       .set("function", "average")
                       .set("count_pads", node.integer("count_include_pad", 0)));
}

Outputs max_pool(OnnxNode& node) {
  const Term x(node, 0);
  const Attributes attributes = pooling(node, x);
  const Term y = pooled(x, attributes);
  const bool column_major = node.flag("storage_order");
  if (!node.wants(1)) return y;
  Term pixels = pooled(x, attributes, "ArgPool");
  Dims image = x.dims(2);
  if (column_major) {
    Integers order = axes_between(0, image.size());
    std::ranges::reverse(order);
    std::ranges::reverse(image);
    pixels = Term::iota(node, image).transpose(order).flat().gather(pixels);
  }
  const Term planes = Term::iota(node, x.dims(0, 2)).leading(x.rank());
  return {y.value(), (planes * product(image) + pixels).value()};
}

/// The p-norm, where `sum` adds up the elements that go together.
Outputs p_norm(OnnxNode& node, FunctionRef<Term(const Term&)> sum) {
  const Term x(node, 0);
  const double order = positive(node, "p", 2);
  return sum(x.wide().magnitude().combine("Pow", order)).combine("Pow", 1 / order).cast(x.type());
}

Outputs lp_pool(OnnxNode& node) {
  return p_norm(node, [&](const Term& x) {
    Geometry window = sliding(node, x, node.integers("kernel_shape"));
    const Dims shape = pooled(x, pooling(node, window)).shape();
    // With what overhangs made padding, every window's average has the same divisor.
    for (size_t i = 0; i < window.rank(); ++i) {
      Dim& after = window.pads[window.rank() + i];
      after = max(after + window.covered(i, shape[i + 2]) - x.dim(i + 2), 0);
    }
    const Term mean = pooled(
        x, pooling(node, window).set("ceil", 0).set("function", "average").set("count_pads", 1));
    return mean.reshape(shape) * double(element_count(window.kernel));
  });
}

Term over_image(const Term& x, std::string_view function) {
  return x.with_rank(2).reduce(function, axes_between(2, x.rank()));
}

Outputs global_average_pool(OnnxNode& node) { return over_image(Term(node, 0), "mean"); }
Outputs global_max_pool(OnnxNode& node) { return over_image(Term(node, 0), "max"); }
Outputs global_lp_pool(OnnxNode& node) {
  return p_norm(node, [](const Term& x) { return over_image(x, "sum"); });
}

/// Rows of zeros of `length`, with `values` at `positions`.
Term scattered(OnnxNode& node, const Term& values, const Term& positions, const Dim& length,
               const char* reduction) {
  const Term zeros = values.like(0).expand({values.dim(0), length});
  return {node, node.add("ScatterElements",
                         {zeros.value(), positions.expand(values.shape()).value(), values.value()},
                         {{"axis", 1}, {"reduction", reduction}})};
}

Outputs max_unpool(OnnxNode& node) {
  const Geometry window(node, node.integers("kernel_shape"));
  const Term x = Term(node, 0).with_rank(window.rank() + 2, window.rank() + 2);
  Dims shape = x.dims(0, 2);
  for (size_t i = 0; i < window.rank(); ++i) shape.push_back(window.covered(i, x.dim(i + 2)));
  if (node.has(2)) shape = node.dims_of(2);
  const Dims row{1, product(x.shape())};
  return scattered(node, x.reshape(row), Term(node, 1).reshape(row), product(shape), "none")
      .reshape(shape);
}

Outputs col2im(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(3, 3);
  const Dims image = node.dims_of(1);
  const Geometry window(node, node.integers_of(2));
  require_length("image_shape", image.size(), window.rank());
  Dims counts;
  Dims padded;
  for (size_t i = 0; i < window.rank(); ++i) {
    counts.push_back(window.steps(i, image[i]));
    padded.push_back(image[i] + window.pads[i] + window.pads[window.rank() + i]);
  }
  Term positions(node, node.integer_value(0));
  for (size_t i = 0; i < window.rank(); ++i) {
    const Term earlier = positions * padded[i];
    positions = earlier + window.positions(node, i, counts);
  }
  const Dim channels = floor_divide(x.dim(1), int64_t(element_count(window.kernel)));
  const Term rows = x.reshape({x.dim(0) * channels, product(positions.shape())});
  Term y = scattered(node, rows, positions.flat(), product(padded), "add")
               .reshape(joined({x.dim(0), channels}, padded));
  for (size_t i = 0; i < window.rank(); ++i) y = y.slice(i + 2, window.pads[i], image[i]);
  return y;
}

Outputs deform_conv(OnnxNode& node) {
  const Term weight = Term(node, 1).wide();
  const Geometry window(node, kernel_of(node, weight));
  const int64_t rank = window.rank();
  const Term x = Term(node, 0).with_rank(rank + 2, rank + 2).wide();
  const Dim groups = positive(node, "group", 1);
  const Dim offset_groups = positive(node, "offset_group", 1);
  Dims counts;
  for (int64_t i = 0; i < rank; ++i) counts.push_back(window.steps(i, x.dim(i + 2)));
  const Dim images = x.dim(0) * offset_groups;
  const Dim taps = product(weight.dims(2));
  const Dim pixels = product(counts);

  const auto regular = [&](size_t i) {
    return (window.positions(node, i, counts) - window.pads[i]).unsqueeze(1);
  };
  Term grid = regular(0);
  for (int64_t i = 1; i < rank; ++i) grid = grid.concat(regular(i), 1);
  grid = grid.cast(x.type());
  const Term points = (Term(node, 2).wide().reshape({images, taps, rank, pixels}) + grid)
                          .move_axis(2, 3)
                          .reshape({images, taps * pixels, rank});
  Term columns = x.reshape(joined({images, floor_divide(x.dim(1), offset_groups)}, x.dims(2)))
                     .combine("Sample", points);
  if (node.has(4)) columns = columns * Term(node, 4).wide().reshape({images, 1, taps * pixels});
  const Dim depth = weight.dim(1) * taps;
  columns = columns.reshape({x.dim(0), groups, depth, pixels});
  Term y = weight.reshape({groups, floor_divide(weight.dim(0), groups), depth})
               .combine("MatMul", columns);
  y = y.reshape(joined({x.dim(0), weight.dim(0)}, counts));
  if (node.has(3)) y = y + Term(node, 3).wide().leading(rank + 1);
  return y.cast(node.input(0)->type);
}

}  // namespace

std::vector<Row> window_rows() {
  return {
      {"AveragePool", average_pool},
      {"Col2Im", col2im},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"DeformConv", deform_conv},
      {"GlobalAveragePool", global_average_pool},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_max_pool},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace tercel::onnx
