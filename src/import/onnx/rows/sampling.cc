// Rows that read an image between its pixels.
#include <cmath>

#include "base/element_type.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

/// floor(length * scale). A scale with a long mantissa stands for a number that float32 cannot
/// hold, such as 0.7, so it counts as the largest that rounds to it: 10 times it is 7 and not 6.
Dim scaled_length(const Dim& length, double scale) {
  if (std::isnan(scale) || scale < 0x1p-30 || scale > 0x1p20)
    fail(ErrorCode::InvalidArgument, "a scale must be from 2^-30 to 2^20, got {}", scale);
  int exponent = 0;
  auto numerator = static_cast<int64_t>(std::ldexp(std::frexp(scale, &exponent), 25));
  int64_t denominator = int64_t{1} << (25 - exponent);
  numerator += numerator % 4096 != 0;
  for (; numerator % 2 == 0 && denominator > 1; denominator /= 2) numerator /= 2;
  return floor_divide(length * numerator, denominator);
}

Term resized(const Term& x, const Attributes& attributes) {
  if (is_floating(x.type()) || attributes.text("mode") == "nearest")
    return x.apply("Resize", attributes);
  Term y = x.cast(ElementType::Float64).apply("Resize", attributes).apply("Round");
  const double values = std::ldexp(1, 8 * size_of(x.type()));
  const double least = name_of(x.type()).starts_with("int") ? -values / 2 : 0;
  return y.apply("Clip", {{"lower", least}, {"upper", least + values - 1}}).cast(x.type());
}

Attributes by_scales(const Term& x, const Numbers& scales) {
  Dims shape = x.shape();
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = scaled_length(shape[i], scales[i]);
  return {{"shape", shape}, {"scales", scales}};
}

/// Upsample, and Resize in opset 10, whose nearest pixel is the next one when shrinking.
Outputs upsample(OnnxNode& node) {
  Term x(node, 0);
  const Numbers scales = node.opset() < 9 ? node.numbers("scales") : node.numbers_of(1);
  require_length("scales", scales.size(), x.rank());
  const char* mode =
      choice(node, "mode", {"nearest", "linear", "bilinear"}) == 0 ? "nearest" : "linear";
  for (const bool shrinks : {true, false}) {
    Numbers part = scales;
    for (double& scale : part) scale = (scale < 1) == shrinks ? scale : 1;
    if (part == Numbers(part.size(), 1)) continue;
    x = resized(x, by_scales(x, part)
                       .set("mode", mode)
                       .set("coordinates", "asymmetric")
                       .set("rounding", shrinks ? "ceil" : "floor"));
  }
  return x;
}

Attributes by_sizes(OnnxNode& node, const Term& x, const Integers& axes) {
  const Dims sizes = node.dims_of(3);
  require_length("sizes", sizes.size(), axes.size());
  Dims shape = x.shape();
  const size_t policy =
      choice(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  if (policy == 0) return {{"shape", shape}};

  std::optional<std::pair<int64_t, int64_t>> ratio;
  const auto value = [](const auto& fraction) { return double(fraction.first) / fraction.second; };
  for (const int64_t axis : axes) {
    const std::pair own(node.known(shape[axis]), node.known(x.dim(axis)));
    if (!ratio || (value(own) < value(*ratio)) == (policy == 1)) ratio = own;
  }
  Numbers scales(x.rank());
  for (const int64_t axis : axes) {
    scales[axis] = value(*ratio);
    shape[axis] =
        floor_divide(x.dim(axis) * ratio->first * 2 + ratio->second, Dim(ratio->second) * 2);
  }
  return {{"shape", shape}, {"scales", scales}};
}

Outputs resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  const Term x(node, 0);
  const Integers axes = axes_or_all(node.integers("axes"), x.rank());
  const auto given = [&](size_t index) {
    return node.has(index) && product(node.input(index)->shape) != 0;
  };
  const auto on_all_axes = [&](std::span<const double> values, double others) {
    Numbers all(x.rank(), others);
    for (size_t i = 0; i < axes.size(); ++i) all[axes[i]] = values[i];
    return all;
  };
  if (given(2) == given(3)) fail(ErrorCode::InvalidFile, "expected either scales or sizes");
  node.ignore("keep_aspect_ratio_policy");
  const Numbers scales = node.numbers_of(2);
  if (given(2)) require_length("scales", scales.size(), axes.size());
  const std::string coordinates = node.text("coordinate_transformation_mode", "half_pixel");
  Attributes attributes = given(2) ? by_scales(x, on_all_axes(scales, 1)) : by_sizes(node, x, axes);
  attributes.set("mode", node.text("mode", "nearest"))
      .set("coordinates", coordinates)
      .set("rounding", node.text("nearest_mode", "round_prefer_floor"))
      .set("cubic_coefficient", node.number("cubic_coeff_a", -0.75))
      .set("exclude_outside", node.integer("exclude_outside", 0))
      .set("antialias", node.integer("antialias", 0));
  const double outside = node.number("extrapolation_value", 0);
  node.optional_input(1);
  if (coordinates != "tf_crop_and_resize") return resized(x, attributes);

  const Numbers written = node.numbers_of(1);
  require_length("roi", written.size(), 2 * axes.size());
  Numbers region = on_all_axes(written, 0);
  for (const double end : on_all_axes(std::span(written).last(axes.size()), 1))
    region.push_back(end);
  const Term y = resized(x, attributes.set("region", region));
  const Term inside =
      resized(Term(node, node.scalar(1)).expand(x.shape()), attributes.set("mode", "linear"));
  return y.where(inside > 0, outside);
}

Outputs grid_sample(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(3);
  const int64_t rank = x.rank() - 2;
  const Term grid = Term(node, 1).with_rank(x.rank(), x.rank()).wide();
  const bool corners = node.flag("align_corners");
  std::string mode = node.text("mode", "linear");
  if (mode.starts_with("bi")) mode.erase(0, 2);
  // The grid has the last axis first, and runs from -1 to 1.
  const Term sizes = Term(node, node.integers_value(x.dims(2))).cast(grid.type());
  const Term moved = grid.reshape({grid.dim(0), product(grid.dims(1, rank + 1)), rank})
                         .slice(2, rank - 1, rank, -1) +
                     1;
  const Term points = corners ? (sizes - 1) / 2 * moved : (moved * sizes - 1) / 2;
  const Term y(node, node.add("Sample", {x.value(), points.value()},
                              {{"mode", mode},
                               {"outside", node.text("padding_mode", "zeros")},
                               {"corners", int64_t{corners}}}));
  return y.reshape(joined(x.dims(0, 2), grid.dims(1, rank + 1)));
}

Outputs affine_grid(OnnxNode& node) {
  const Term theta = Term(node, 0).with_rank(3, 3).wide();
  const Dims size = node.dims_of(1);
  if (size.size() != 5) require_length("size", size.size(), 4);
  const Dims image(size.begin() + 2, size.end());
  const int64_t rank = image.size();
  const bool corners = node.flag("align_corners");
  const Dims column = joined(image, {1});
  Term points = theta.like(1).expand(column);
  for (int64_t i = 0; i < rank; ++i) {
    const Term twice = Term::iota(node, {image[i]}).cast(theta.type()) * 2;
    const Term axis = (corners ? twice / max(image[i] - 1, 1) : (twice + 1) / image[i]) - 1;
    points = axis.leading(rank + 1 - i).expand(column).concat(points, -1);
  }
  const Term y(
      node, node.add("MatMul", {points.reshape({product(image), rank + 1}).value(), theta.value()},
                     {{"transposed", 1}}));
  return y.reshape(joined(joined({size[0]}, image), {rank})).cast(node.input(0)->type);
}

Outputs roi_align(OnnxNode& node) {
  const bool centres =
      choice(node, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0 &&
      node.opset() >= 16;
  return node.add(
      "RoiAlign", node.inputs(),
      {{"bins", Integers{node.integer("output_height", 1), node.integer("output_width", 1)}},
       {"scale", node.number("spatial_scale", 1)},
       {"samples", node.integer("sampling_ratio", 0)},
       {"average", int64_t{choice(node, "mode", {"avg", "max"}) == 0}},
       {"centres", int64_t{centres}}});
}

}  // namespace

std::vector<Row> sampling_rows() {
  return {
      {"AffineGrid", affine_grid}, {"GridSample", grid_sample}, {"Resize", resize},
      {"RoiAlign", roi_align},     {"Upsample", upsample},
  };
}

}  // namespace tercel::onnx
