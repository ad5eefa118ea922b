// Pooling of channels-last tensors, [batch, spatial..., channels].
#include <cmath>

#include "ops/family.h"
#include "ops/window.h"

namespace tercel::ops {
namespace {

bool averages(const Attributes& attributes) {
  return choice(attributes, "function", {"max", "average"}) == 1;
}

Dims pooled_shape(Inference& node) {
  const Attributes& attributes = node.attributes();
  node.require_rank(0, 3, kMaxRank);
  Dims shape =
      Window(attributes, attributes.integers("kernel")).slide(node, attributes.flag("ceil"));
  shape.insert(shape.begin(), node.input(0).shape.front());
  shape.push_back(node.input(0).shape.back());
  return shape;
}

void infer_pool(Inference& node) {
  if (averages(node.attributes())) node.require_floating(0);
  node.output(node.input(0).type, pooled_shape(node));
}

void infer_arg_pool(Inference& node) { node.output(ElementType::Int64, pooled_shape(node)); }

// What one output pixel reads.
struct Footprint {
  // The input pixels, counted from the first of their image.
  Integers pixels;
  // How many there would be with the padding, but without what overhangs it.
  double padded = 1;
};

Footprint footprint(std::span<const WindowAxis> axes, size_t pixel) {
  Footprint result;
  Integers shape(axes.size());
  std::vector<Integers> positions(axes.size());
  for (size_t i = axes.size(); i-- > 0; pixel /= axes[i].output) {
    const WindowAxis& axis = axes[i];
    shape[i] = axis.input;
    int64_t padded = 0;
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t position = axis.position(pixel % axis.output, k);
      padded += position < axis.input + axis.after;
      if (axis.is_inside(position)) positions[i].push_back(position);
    }
    result.padded *= padded;
  }
  result.pixels = offsets_at(shape, positions);
  return result;
}

// Each output element is `function` of a footprint and of the input's elements in it.
void slide(const Call& call, FunctionRef<double(const Footprint&, const Numbers&)> function) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const auto axes = Window(call.attributes, call.attributes.integers("kernel")).axes(call);
  const size_t images = output.dim(0);
  const size_t channels = output.dim(-1);
  const size_t pixels = output.size / images / channels;
  const Numbers x = read(input);
  Numbers y(output.size);
  Numbers values;
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    const Footprint window = footprint(axes, pixel);
    for (size_t image = 0; image < images; ++image) {
      for (size_t c = 0; c < channels; ++c) {
        values.clear();
        for (const int64_t source : window.pixels)
          values.push_back(x[image * (input.size / images) + source * channels + c]);
        y[(image * pixels + pixel) * channels + c] = function(window, values);
      }
    }
  }
  write(output, y);
}

// The first NaN, or else the first of the largest values.
size_t index_of_largest(const Numbers& values) {
  size_t best = 0;
  for (size_t i = 1; i < values.size() && !std::isnan(values[best]); ++i) {
    if (!(values[i] <= values[best])) best = i;
  }
  return best;
}

void pool(const Call& call) {
  const bool average = averages(call.attributes);
  const bool count_pads = call.attributes.flag("count_pads");
  slide(call, [&](const Footprint& window, const Numbers& values) -> double {
    if (values.empty()) return average ? 0 : -INFINITY;
    if (!average) return values[index_of_largest(values)];
    double sum = 0;
    for (const double value : values) sum += value;
    return sum / (count_pads ? window.padded : values.size());
  });
}

void arg_pool(const Call& call) {
  slide(call, [](const Footprint& window, const Numbers& values) -> double {
    return values.empty() ? -1 : window.pixels[index_of_largest(values)];
  });
}

}  // namespace

std::vector<Operator> pooling_family() {
  const Attributes window{{"kernel", Integers()},
                          {"strides", Integers()},
                          {"dilations", Integers()},
                          {"pads", Dims()},
                          {"ceil", 0}};
  return {
      // With `count_pads`, an average counts the padding but not what overhangs it. A window that
      // holds only padding has the average 0 and the maximum minus infinity.
      {.name = "Pool",
       .inputs = {"x"},
       .attributes = Attributes(window).set("function", "max").set("count_pads", 0),
       .infer = infer_pool,
       .reference = pool},
      // The number, within its image, of the pixel that holds each window's maximum.
      {.name = "ArgPool",
       .inputs = {"x"},
       .attributes = window,
       .infer = infer_arg_pool,
       .reference = arg_pool},
  };
}

}  // namespace tercel::ops
