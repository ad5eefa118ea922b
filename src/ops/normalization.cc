// Operators that normalise along an axis.
#include <cmath>

#include "ops/family.h"

namespace tercel::ops {
namespace {

void infer_layer_norm(Inference& node) {
  node.require_floating(0);
  node.require_same_type(0);
  node.require_rank(0, 1, kMaxRank);
  const Value& x = node.input(0);
  node.require_shape(1, {x.shape.back()});
  node.require_shape(2, {x.shape.back()});
  node.require_shape(3, x.shape);
  node.output(x.type, x.shape);
}

void layer_norm(const Call& call) {
  std::vector<double> values = read(call.inputs[0]);
  const std::vector<double> scale = read(call.inputs[1]);
  const std::vector<double> bias = read(call.inputs[2]);
  const std::vector<double> residual = read(call.inputs[3]);
  const double epsilon = call.attributes.number("epsilon");
  const bool centred = call.attributes.flag("centred");
  const size_t width = call.inputs[0].dim(-1);
  for (size_t i = 0; i < residual.size(); ++i) values[i] += residual[i];
  for (size_t start = 0; start < values.size(); start += width) {
    const std::span row(values.data() + start, width);
    double mean = 0;
    for (const double value : row) mean += value;
    mean = centred ? mean / width : 0;
    double variance = 0;
    for (const double value : row) variance += (value - mean) * (value - mean) / width;
    for (size_t i = 0; i < width; ++i) {
      row[i] = (row[i] - mean) / std::sqrt(variance + epsilon) * (scale.empty() ? 1 : scale[i]) +
               (bias.empty() ? 0 : bias[i]);
    }
  }
  write(call.outputs[0], values);
}

void infer_softmax(Inference& node) {
  node.require_floating(0);
  resolve_axis(node.attributes().integer("axis"), node.input(0).rank());
  node.output(node.input(0).type, node.input(0).shape);
}

void softmax(const Call& call) {
  std::vector<double> values = read(call.inputs[0]);
  const AxisSplit split(call.inputs[0].shape, call.attributes.integer("axis"));
  std::vector<double> line(split.length);
  for (size_t outer = 0; outer < split.outer; ++outer) {
    for (size_t inner = 0; inner < split.inner; ++inner) {
      double* first = &values[outer * split.length * split.inner + inner];
      for (size_t i = 0; i < split.length; ++i) line[i] = first[i * split.inner];
      softmax_in_place(line);
      for (size_t i = 0; i < split.length; ++i) first[i * split.inner] = line[i];
    }
  }
  write(call.outputs[0], values);
}

}  // namespace

std::vector<Operator> normalization_family() {
  return {
      // Normalises x + residual along the last axis. Unless `centred`, no mean is taken off, which
      // is RMS normalisation.
      {.name = "LayerNorm",
       .inputs = {"x", "scale?", "bias?", "residual?"},
       .attributes = {{"epsilon", 1e-5}, {"centred", 1}},
       .infer = infer_layer_norm,
       .reference = layer_norm},
      {.name = "Softmax",
       .inputs = {"x"},
       .attributes = {{"axis", -1}},
       .infer = infer_softmax,
       .reference = softmax},
  };
}

}  // namespace tercel::ops
