// Resampling to another size.
#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/family.h"
#include "ops/operators.h"

namespace tercel::ops {
namespace {

enum class Mode : uint8_t { Nearest, Linear, Cubic };
enum class Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil };
enum class Coordinates : uint8_t {
  HalfPixel,
  Symmetric,
  PyTorch,
  Corners,
  Asymmetric,
  Centres,
  Crop
};

struct Method {
  explicit Method(const Attributes& attributes)
      : mode(static_cast<Mode>(choice(attributes, "mode", {"nearest", "linear", "cubic"}))),
        rounding(static_cast<Rounding>(choice(
            attributes, "rounding", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))),
        coordinates(static_cast<Coordinates>(
            choice(attributes, "coordinates",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        cubic(attributes.number("cubic_coefficient")) {}

  double nearest(double position) const {
    if (rounding == Rounding::HalfDown) return std::ceil(position - 0.5);
    if (rounding == Rounding::HalfUp) return std::floor(position + 0.5);
    return rounding == Rounding::Floor ? std::floor(position) : std::ceil(position);
  }

  double weight(double distance) const {
    return mode == Mode::Linear ? std::max(1 - distance, 0.0) : cubic_weight(distance, cubic);
  }

  Mode mode;
  Rounding rounding;
  Coordinates coordinates;
  double cubic;
};

struct Mapping {
  // Multiplying first keeps a position that is a whole number exact.
  double unscaled(double x) const { return scale > 0 ? x / scale : x * input / output; }

  // Where output `o` lies in the input.
  double position(Coordinates coordinates, double o) const {
    const double centred = unscaled(o + 0.5) - 0.5;
    switch (coordinates) {
      case Coordinates::HalfPixel:
        return centred;
      case Coordinates::Symmetric:
        return centred + (input - unscaled(output)) / 2;
      case Coordinates::PyTorch:
        return output > 1 ? centred : 0;
      case Coordinates::Corners:
        return output > 1 ? o * (input - 1) / (output - 1) : 0;
      case Coordinates::Asymmetric:
        return unscaled(o);
      case Coordinates::Centres:
        return unscaled(o + 0.5);
      case Coordinates::Crop:
        break;
    }
    const double span = (end - start) * (input - 1);
    return start * (input - 1) + (output > 1 ? o * span / (output - 1) : span / 2);
  }

  double input;
  double output;
  double scale;
  double start = 0;
  double end = 1;
};

void infer_resize(Inference& node) {
  const Value& x = node.input(0);
  const Dims& shape = node.attributes().dims("shape");
  const Numbers& scales = node.attributes().numbers("scales");
  const Numbers& region = node.attributes().numbers("region");
  const Method method(node.attributes());
  if (method.mode != Mode::Nearest) node.require_floating(0);
  require_one_per_axis(node, "shape", shape.size());
  if (!scales.empty()) require_one_per_axis(node, "scales", scales.size());
  for (const double scale : scales) {
    if (!std::isfinite(scale) || scale < 0)
      fail(ErrorCode::InvalidArgument, "a scale must be positive and finite, got {}", scale);
  }
  if (method.coordinates == Coordinates::Crop && region.size() != 2 * x.rank()) {
    fail(ErrorCode::InvalidArgument, "the region must have {} numbers, got {}", 2 * x.rank(),
         region.size());
  }
  for (size_t i = 0; i < x.rank(); ++i) {
    if (shape[i] != x.shape[i])
      node.require_at_most(min(shape[i], 1), x.shape[i], "the size made from an empty axis");
  }
  node.output(x.type, shape);
}

Numbers resample(const Numbers& x, const AxisSplit& split, const ResizeAxis& axis) {
  const size_t length = axis.indices.size() / axis.taps;
  Numbers y(split.outer * length * split.inner);
  for (size_t outer = 0; outer < split.outer; ++outer) {
    for (size_t tap = 0; tap < axis.indices.size(); ++tap) {
      const double* source = &x[(outer * split.length + axis.indices[tap]) * split.inner];
      double* target = &y[(outer * length + tap / axis.taps) * split.inner];
      for (size_t i = 0; i < split.inner; ++i) target[i] += axis.weights[tap] * source[i];
    }
  }
  return y;
}

void resize(const Call& call) {
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  const auto axis = [&](size_t i) {
    return ResizeAxis(call.attributes, i, x.shape[i], y.shape[i]);
  };
  if (Method(call.attributes).mode == Mode::Nearest) {
    std::vector<Integers> sources(x.rank());
    for (size_t i = 0; i < x.rank(); ++i) sources[i] = axis(i).indices;
    return copy_elements(x, offsets_at(x.shape, sources), y);
  }
  Numbers values = read(x);
  Integers shape(x.shape.begin(), x.shape.end());
  for (size_t i = 0; i < x.rank(); ++i) {
    const ResizeAxis taps = axis(i);
    if (!taps.identity) values = resample(values, AxisSplit(shape, i), taps);
    shape[i] = y.shape[i];
  }
  write(y, values);
}

void infer_resize_concat(Inference& node) {
  const size_t place = node.attributes().integer("place");
  if (place >= node.input_count())
    fail(ErrorCode::InvalidArgument, "there is no input {} to resize", place);
  std::vector<const Value*> parts(node.input_count());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = &node.input(i);
  const Inference resized(operators().get("Resize"), {&parts[place], 1}, node.attributes(),
                          nullptr);
  parts[place] = resized.outputs.data();
  const Attributes last_axis{{"axis", -1}};
  const Inference joined(operators().get("Concat"), parts, last_axis, nullptr);
  node.constraints = resized.constraints;
  std::ranges::copy(joined.constraints, std::back_inserter(node.constraints));
  node.output(joined.outputs[0].type, joined.outputs[0].shape);
}

std::vector<Value*> decompose_resize_concat(Builder& builder, const Node& node) {
  Attributes attributes;
  for (const auto& [name, value] : node.attributes) {
    if (name != "place") attributes.set(name, value);
  }
  std::vector<Value*> parts = node.inputs;
  Value*& resized = parts[node.attributes.integer("place")];
  resized = builder.add("Resize", {resized}, attributes);
  return {builder.add("Concat", parts, {{"axis", -1}})};
}

}  // namespace

double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

ResizeAxis::ResizeAxis(const Attributes& attributes, size_t axis, int64_t input, int64_t output) {
  const Method method(attributes);
  const Numbers& scales = attributes.numbers("scales");
  Mapping mapping{double(input), double(output), scales.empty() ? 0 : scales[axis]};
  const bool crops = method.coordinates == Coordinates::Crop;
  if (crops) {
    const Numbers& region = attributes.numbers("region");
    mapping.start = region[axis];
    mapping.end = region[region.size() / 2 + axis];
  }
  identity = input == output && mapping.unscaled(1) == 1 && mapping.start == 0 && mapping.end == 1;
  // Unlike std::clamp, this takes a NaN inside too.
  const auto inside = [&](double index) {
    return static_cast<int64_t>(std::fmin(std::fmax(index, 0), mapping.input - 1));
  };
  if (identity || method.mode == Mode::Nearest) {
    weights.assign(output, 1);
    for (int64_t o = 0; o < output; ++o)
      indices.push_back(identity ? o
                                 : inside(method.nearest(mapping.position(method.coordinates, o))));
    return;
  }

  const double stretch =
      attributes.flag("antialias") ? std::clamp(mapping.unscaled(1), 1.0, 2 * mapping.input) : 1;
  const double reach = std::ceil((method.mode == Mode::Cubic ? 2 : 1) * stretch);
  const bool exclude_outside = attributes.flag("exclude_outside");
  taps = 2 * static_cast<size_t>(reach);
  for (int64_t o = 0; o < output; ++o) {
    const double position = mapping.position(method.coordinates, o);
    double total = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      const double index = std::floor(position) - reach + 1 + tap;
      indices.push_back(inside(index));
      const bool excluded = exclude_outside && index != indices.back();
      total +=
          weights.emplace_back(excluded ? 0 : method.weight(std::abs(index - position) / stretch));
    }
    const bool outside =
        crops && (std::isnan(position) || position < 0 || position > mapping.input - 1);
    for (double& weight : std::span(weights).last(taps)) weight = outside ? 0 : weight / total;
  }
}

std::vector<Operator> resize_family() {
  const Attributes attributes{{"shape", Dims()},
                              {"scales", Numbers()},
                              {"mode", "nearest"},
                              {"coordinates", "half_pixel"},
                              {"rounding", "round_prefer_floor"},
                              {"cubic_coefficient", -0.75},
                              {"exclude_outside", 0},
                              {"antialias", 0},
                              {"region", Numbers()}};
  return {
      // ONNX's Resize. A scale that is 0 or left out is the output size over the input size. When
      // interpolating, what `region` (all starts, then all ends) takes from outside the input is 0.
      {.name = "Resize",
       .inputs = {"x"},
       .attributes = attributes,
       .infer = infer_resize,
       .reference = resize},
      // Concat along the last axis, with the input at `place` resized first.
      {.name = "ResizeConcat",
       .inputs = {"inputs*"},
       .attributes = Attributes(attributes).set("place", 0),
       .infer = infer_resize_concat,
       .decompose = decompose_resize_concat},
  };
}

}  // namespace tercel::ops
