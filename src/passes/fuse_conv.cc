// Gathers what surrounds a convolution into one FusedConv. A batch norm arrives as a product and a
// sum with constants, and ends up in the weights and the bias.
#include <algorithm>

#include "ir/operator.h"
#include "passes/fusions.h"

namespace tercel::passes {
namespace {

enum Input : size_t { kImage, kWeight, kBias, kResidual, kScale };

Pattern convolution() { return op("FusedConv").as("conv"); }

const char* has_activation(const Match& match) {
  const Attributes& attributes = match.node("conv").attributes;
  const bool linear = attributes.text("activation").empty() && attributes.numbers("clip").empty();
  return linear ? nullptr : "the convolution already has an activation";
}

const char* not_per_channel(const Match& match) {
  const Dims& shape = match["constant"]->shape;
  if (!shape.empty() && (product(shape) != shape.back() ||
                         (shape.back() != 1 && shape.back() != match["conv"]->shape.back()))) {
    return "the constant is not one value for each channel";
  }
  return has_activation(match);
}

// The matched constant as one value for each channel, combined with `other` if there is one.
Value* combined(Builder& builder, const Match& match, std::string_view op, Value* other) {
  const Dims channels{match["conv"]->shape.back()};
  Value* constant = builder.reshape(match["constant"], {product(match["constant"]->shape)});
  if (constant->shape != channels)
    constant = builder.add("Expand", {constant}, {{"shape", channels}});
  return other ? builder.add(op, {other, constant}) : constant;
}

Value* with_input(Builder& builder, const Match& match, Input slot, Value* value) {
  std::vector<Value*> inputs = match.node("conv").inputs;
  inputs[slot] = value;
  return builder.add("FusedConv", inputs, match.node("conv").attributes);
}

Value* with_attribute(Builder& builder, const Match& match, std::string_view name,
                      Attribute value) {
  const Node& conv = match.node("conv");
  return builder.add("FusedConv", conv.inputs,
                     Attributes(conv.attributes).set(name, std::move(value)));
}

Rule constant_weights() {
  const std::vector<Pattern> inputs{any("x"), constant("weight")};
  return {"convolution", one_of({op("Conv", inputs), op("ConvTranspose", inputs)}), nullptr,
          [](Builder& builder, const Match& match) {
            const Node& conv = match.root();
            return builder.add(
                "FusedConv", conv.inputs,
                Attributes(conv.attributes).set("transposed", int64_t{conv.is("ConvTranspose")}));
          }};
}

Rule padding() {
  return {"convolution padding", op("FusedConv", {op("Pad", {any("x")}).as("pad")}),
          [](const Match& match) -> const char* {
            const Attributes& pad = match.node("pad").attributes;
            if (match.root().attributes.flag("transposed")) return "the convolution is transposed";
            if (pad.text("mode") != "constant" || pad.number("value") != 0)
              return "the padding is not zeros";
            for (const Dims& sizes : {pad.dims("before"), pad.dims("after")}) {
              if (sizes.front() != 0 || sizes.back() != 0)
                return "the batch or the channels are padded";
              if (!std::ranges::all_of(sizes, &Dim::is_nonnegative)) return "the padding may crop";
            }
            return nullptr;
          },
          [](Builder& builder, const Match& match) {
            const Node& conv = match.root();
            const size_t rank = match["x"]->rank() - 2;
            Dims pads = conv.attributes.dims("pads");
            pads.resize(2 * rank);
            for (size_t i = 0; i < pads.size(); ++i) {
              pads[i] = pads[i] + match.node("pad").attributes.dims(
                                      i < rank ? "before" : "after")[1 + i % rank];
            }
            std::vector<Value*> inputs = conv.inputs;
            inputs[kImage] = match["x"];
            return builder.add("FusedConv", inputs, Attributes(conv.attributes).set("pads", pads));
          }};
}

Rule scale() {
  return {"convolution scale", convolution() * constant("constant"),
          [](const Match& match) -> const char* {
            return match.node("conv").input(kResidual) ? "the convolution already has a residual"
                                                       : not_per_channel(match);
          },
          [](Builder& builder, const Match& match) {
            const Node& conv = match.node("conv");
            std::vector<Value*> inputs = conv.inputs;
            inputs[kScale] = combined(builder, match, "Mul", inputs[kScale]);
            if (inputs[kBias]) inputs[kBias] = combined(builder, match, "Mul", inputs[kBias]);
            return builder.add("FusedConv", inputs, conv.attributes);
          }};
}

Rule bias() {
  return {"convolution bias", convolution() + constant("constant"), not_per_channel,
          [](Builder& builder, const Match& match) {
            return with_input(builder, match, kBias,
                              combined(builder, match, "Add", match.node("conv").input(kBias)));
          }};
}

Rule residual() {
  return {"convolution residual", convolution() + any("addend"),
          [](const Match& match) -> const char* {
            if (match.node("conv").input(kResidual))
              return "the convolution already has a residual";
            if (match["addend"] == match["conv"]) return "the convolution is added to itself";
            return match["addend"]->shape == match["conv"]->shape ? has_activation(match)
                                                                  : "the sum broadcasts";
          },
          [](Builder& builder, const Match& match) {
            return with_input(builder, match, kResidual, match["addend"]);
          }};
}

Rule clip() {
  return {"convolution clip", op("Clip", {convolution()}), has_activation,
          [](Builder& builder, const Match& match) {
            const Attributes& bounds = match.root().attributes;
            return with_attribute(builder, match, "clip",
                                  Numbers{bounds.number("lower"), bounds.number("upper")});
          }};
}

Rule activation() {
  return {"convolution activation", activation_of(convolution()), has_activation,
          [](Builder& builder, const Match& match) {
            return with_attribute(builder, match, "activation", std::string(match.root().op->name));
          }};
}

}  // namespace

std::vector<Rule> conv_fusions() {
  return {constant_weights(), padding(), scale(), bias(), residual(), clip(), activation()};
}

}  // namespace tercel::passes
