// Convolutions of channels-last tensors, [batch, spatial..., channels].
#include "ops/family.h"
#include "ops/window.h"

namespace tercel::ops {
namespace {

template <bool kTransposed>
void infer_convolution(Inference& node) {
  node.require_floating(0);
  node.require_same_type(0);
  node.require_rank(1, 3, kMaxRank);
  const auto weight = constants_of(node.input(1).shape);
  if (!weight)
    fail(ErrorCode::Unsupported, "the weight's shape must be fixed, got {}",
         to_string(node.input(1).shape));
  const int64_t groups = node.attributes().integer("groups");
  if (groups < 1 || (*weight)[0] % groups != 0) {
    fail(ErrorCode::InvalidArgument, "a weight of shape {} does not divide into {} groups",
         to_string(*weight), groups);
  }
  const Dim whole = (*weight)[0];
  const Dim grouped = Dim((*weight)[1]) * groups;
  const Window window(node.attributes(), std::span(*weight).subspan(2));
  Dims shape = kTransposed ? window.spread(node) : window.slide(node);
  const Value& x = node.input(0);
  node.require_equal(x.shape.back(), kTransposed ? whole : grouped, "the number of input channels");
  shape.insert(shape.begin(), x.shape[0]);
  shape.push_back(kTransposed ? grouped : whole);
  node.require_shape(2, {shape.back()});
  node.require_shape(3, shape);
  node.require_shape(4, {shape.back()});
  node.output(x.type, shape);
}

// Calls `visit(pixel, tap, source)` for each tap of each output pixel that is not in the padding.
template <class Visit>
void for_each_tap(std::span<const WindowAxis> axes, const Visit& visit, size_t pixel, size_t tap,
                  size_t source) {
  if (axes.empty()) return visit(pixel, tap, source);
  const WindowAxis& axis = axes[0];
  for (int64_t o = 0; o < axis.output; ++o) {
    for (int64_t k = 0; k < axis.kernel; ++k) {
      if (!axis.is_inside(axis.position(o, k))) continue;
      for_each_tap(axes.subspan(1), visit, pixel * axis.output + o, tap * axis.kernel + k,
                   source * axis.input + axis.position(o, k));
    }
  }
}

// A transposed convolution is the same sum with input and output changing places.
template <bool kTransposed>
void convolve(const Call& call) {
  const Operand& filter = call.inputs[1];
  std::vector<WindowAxis> axes = Window(call.attributes, filter.shape.subspan(2)).axes(call);
  for (WindowAxis& axis : axes) {
    if (kTransposed) std::swap(axis.input, axis.output);
  }
  const std::vector<double> x = read(call.inputs[0]);
  const std::vector<double> weight = read(filter);
  const Operand& output = call.outputs[0];
  std::vector<double> y = call.inputs[2].present ? read_broadcast(call.inputs[2], output.shape)
                                                 : std::vector<double>(output.size);
  const size_t groups = call.attributes.integer("groups");
  const size_t filters = filter.dim(0);
  const size_t depth = filter.dim(1);
  const size_t taps = element_count(filter.shape.subspan(2));
  const auto visit = [&](size_t pixel, size_t tap, size_t source) {
    for (size_t f = 0; f < filters; ++f) {
      const size_t near = pixel * filters + f;
      const size_t far = (source * groups + f / (filters / groups)) * depth;
      for (size_t c = 0; c < depth; ++c) {
        y[kTransposed ? far + c : near] +=
            x[kTransposed ? near : far + c] * weight[(f * depth + c) * taps + tap];
      }
    }
  };
  for (size_t image = 0; image < output.dim(0); ++image) for_each_tap(axes, visit, image, 0, image);
  write(output, y);
}

std::vector<Value*> decompose_fused(Builder& builder, const Node& node) {
  Attributes plain;
  for (const char* name : {"strides", "dilations", "pads", "groups"})
    plain.set(name, *node.attributes.find(name));
  Value* y = builder.add(node.attributes.flag("transposed") ? "ConvTranspose" : "Conv",
                         {node.input(0), node.input(1)}, plain);
  if (node.input(4)) y = builder.add("Mul", {y, node.input(4)});
  for (Value* addend : {node.input(2), node.input(3)}) {
    if (addend != nullptr) y = builder.add("Add", {y, addend});
  }
  const Numbers& bounds = node.attributes.numbers("clip");
  if (!bounds.empty())
    y = builder.add("Clip", {y}, {{"lower", bounds.at(0)}, {"upper", bounds.at(1)}});
  const std::string& activation = node.attributes.text("activation");
  return {activation.empty() ? y : builder.add(activation, {y})};
}

void infer_fused(Inference& node) {
  if (const size_t bounds = node.attributes().numbers("clip").size(); bounds != 0 && bounds != 2) {
    fail(ErrorCode::InvalidArgument, "clip must be empty or two bounds, got {} numbers", bounds);
  }
  node.attributes().flag("transposed") ? infer_convolution<true>(node)
                                       : infer_convolution<false>(node);
}

}  // namespace

std::vector<Operator> convolution_family() {
  const Attributes window{
      {"strides", Integers()}, {"dilations", Integers()}, {"pads", Dims()}, {"groups", 1}};
  return {
      // The weight is [output channels, channels / groups, kernel...].
      {.name = "Conv",
       .inputs = {"x", "weight", "bias?"},
       .attributes = window,
       .infer = infer_convolution<false>,
       .reference = convolve<false>},
      // The weight is [channels, output channels / groups, kernel...]. The pads are cut from the
      // result, and negative ones extend it.
      {.name = "ConvTranspose",
       .inputs = {"x", "weight", "bias?"},
       .attributes = window,
       .infer = infer_convolution<true>,
       .reference = convolve<true>},
      // activation(clip(either convolution * scale + bias + residual)), where `activation` names a
      // unary operator.
      {.name = "FusedConv",
       .inputs = {"x", "weight", "bias?", "residual?", "scale?"},
       .attributes =
           Attributes(window).set("transposed", 0).set("clip", Numbers()).set("activation", ""),
       .infer = infer_fused,
       .decompose = decompose_fused},
  };
}

}  // namespace tercel::ops
