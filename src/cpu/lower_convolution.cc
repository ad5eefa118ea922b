// Picks each convolution's algorithm from the layer alone, never from the batch or the threads.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/shape.h"
#include "cpu/kernels/sliding.h"
#include "cpu/kernels/winograd.h"
#include "cpu/weights.h"
#include "ops/window.h"

namespace tercel::cpu {
namespace {

constexpr size_t kScale = 4;

// What a kernel keeps of its node.
struct Geometry {
  ops::Window window;
  Epilogue epilogue;

  Sliding sliding(const Call& call) const {
    Sliding result{call.inputs[0].dim(0)};
    const size_t rank = window.kernel.size();
    for (size_t i = 0; i < rank; ++i) {
      const ops::WindowAxis axis = window.axis(call, i);
      result.axes[3 - rank + i] = {axis.input,  axis.output,   axis.kernel,
                                   axis.stride, axis.dilation, axis.before};
    }
    return result;
  }
};

// A node while it is compiled. `channels` and `filters` are those of one group.
struct Layer {
  Layer(const Node& layer_node, const Context& layer_context)
      : node(layer_node),
        context(layer_context),
        weight(*node.input(1)->constant),
        scale(node.input(kScale) ? node.input(kScale)->constant->aligned() : Tensor()),
        geometry{{node.attributes, std::span(weight.shape()).subspan(2)},
                 epilogue_of(node, context)},
        transposed(node.is("ConvTranspose") ||
                   (node.is("FusedConv") && node.attributes.flag("transposed"))),
        groups(node.attributes.integer("groups")),
        channels(transposed ? weight.shape()[0] / groups : weight.shape()[1]),
        filters(transposed ? weight.shape()[1] : weight.shape()[0] / groups),
        taps(element_count(geometry.window.kernel)) {}

  // Copies one filter, scaled: channel c of tap t goes to `to[c * channel_step + t * tap_step]`.
  void read_filter(size_t index, float* to, size_t channel_step, size_t tap_step) const {
    const float factor = scale.size() > 0 ? scale.values<float>()[index] : 1;
    const auto* elements = static_cast<const std::byte*>(weight.data());
    for (size_t c = 0; c < channels; ++c) {
      const size_t line = transposed ? (index / filters * channels + c) * filters + index % filters
                                     : index * channels + c;
      for (size_t t = 0; t < taps; ++t) {
        float element = 0;
        std::memcpy(&element, elements + (line * taps + t) * sizeof(float), sizeof(float));
        to[c * channel_step + t * tap_step] = element * factor;
      }
    }
  }

  Kernel kernel(std::string_view algorithm, std::function<void(const Call&)> run,
                std::function<size_t(const Call&)> scratch) const {
    evict_mapped(weight.owner(), weight.bytes());
    return {fmt::format("{}, {}", algorithm, context.set.name),
            std::move(run),
            std::move(scratch),
            {1}};
  }

  const Node& node;
  const Context& context;
  const Tensor& weight;
  Tensor scale;
  Geometry geometry;
  bool transposed;
  size_t groups;
  size_t channels;
  size_t filters;
  size_t taps;
};

bool all_ones(const Integers& sizes) { return std::ranges::count(sizes, 1) == std::ssize(sizes); }

Kernel compile_depthwise(const Layer& layer) {
  const size_t channels = layer.groups;
  Tensor weights(ElementType::Float32, {static_cast<int64_t>(layer.taps * channels)});
  for (size_t c = 0; c < channels; ++c)
    layer.read_filter(c, &weights.values<float>()[c], 0, channels);
  return layer.kernel(
      "depthwise",
      [geometry = layer.geometry, &kernels = *layer.context.set.convolution,
       transposed = layer.transposed, channels, weights](const Call& call) {
        ChannelSums{transposed, channels, call.inputs[0].as<float>(),
                    channels,   0,        static_cast<const float*>(weights.data())}
            .run(kernels, geometry.sliding(call), output_of(call, geometry.epilogue), call.threads,
                 call.scratch);
      },
      [geometry = layer.geometry](const Call& call) {
        return ChannelSums::scratch_bytes(geometry.sliding(call), call.threads);
      });
}

// Null where Winograd would not pay. Its filters are 4 times as large with tiles of 4, and 1.8
// times with tiles of 2; an image with few tiles takes longer to read them than to multiply.
const WinogradTransform* winograd_for(const Layer& layer) {
  const ops::Window& window = layer.geometry.window;
  if (layer.transposed || layer.groups != 1 || window.kernel != Integers{3, 3} ||
      !all_ones(window.strides) || !all_ones(window.dilations) ||
      std::min(layer.channels, layer.filters) < 8) {
    return nullptr;
  }
  const Dims& shape = layer.node.outputs[0]->shape;
  const auto pixels = (shape[1] * shape[2]).constant();
  const bool large =
      pixels ? *pixels >= 12 * 12 : layer.channels * layer.filters <= size_t{384} * 384;
  return large ? &layer.context.set.convolution->winograd4
               : &layer.context.set.convolution->winograd2;
}

Kernel compile_winograd(const Layer& layer, const WinogradTransform& transform) {
  const auto winograd = std::make_shared<Winograd>(*layer.context.set.float32, transform,
                                                   layer.channels, layer.filters);
  const std::shared_ptr<std::byte> memory = layer.context.weights.allocate(winograd->bytes());
  const auto read = [&](size_t first, size_t count, float* filters) {
    for (size_t i = 0; i < count; ++i)
      layer.read_filter(first + i, filters + i * layer.channels * 9, 9, 1);
  };
  winograd->pack(*layer.context.set.convolution, read, memory.get(), layer.context.threads);

  const auto images = [geometry = layer.geometry](const Call& call) {
    const Operand& x = call.inputs[0];
    const auto before = [&](size_t axis) {
      return static_cast<size_t>(geometry.window.axis(call, axis).before);
    };
    return Winograd::Images{x.dim(0),
                            x.dim(1),
                            x.dim(2),
                            before(0),
                            before(1),
                            call.outputs[0].dim(1),
                            call.outputs[0].dim(2)};
  };
  return layer.kernel(
      fmt::format("Winograd F({}, 3)", transform.tile),
      [winograd, memory, images, epilogue = layer.geometry.epilogue](const Call& call) {
        winograd->run(images(call), call.inputs[0].as<float>(), output_of(call, epilogue),
                      call.threads, call.scratch);
      },
      [winograd, images](const Call& call) {
        return winograd->scratch_bytes(images(call), call.threads);
      });
}

// One matrix for each group: [taps * channels, filters], or if transposed [channels, taps *
// filters].
std::vector<PackedWeights> pack_groups(const Layer& layer) {
  const size_t depth = layer.transposed ? layer.channels : layer.taps * layer.channels;
  const size_t columns = layer.transposed ? layer.taps * layer.filters : layer.filters;
  const bool as_stored = !layer.transposed && layer.taps == 1 && layer.scale.size() == 0;
  Tensor reordered(ElementType::Float32, {as_stored ? 0 : static_cast<int64_t>(depth * columns)});
  std::vector<PackedWeights> packed;
  for (size_t group = 0; group < layer.groups; ++group) {
    for (size_t f = 0; !as_stored && f < layer.filters; ++f) {
      layer.read_filter(group * layer.filters + f, &reordered.values<float>()[f * depth], 1,
                        layer.transposed ? layer.filters * depth : layer.channels);
    }
    const Tensor& source = as_stored ? layer.weight : reordered;
    const float* first =
        static_cast<const float*>(source.data()) + (as_stored ? group * depth * columns : 0);
    packed.push_back(pack_weights(layer.context, source, {first, 1, depth}, depth, columns));
  }
  return packed;
}

// The groups may differ in format, and so in the scratch memory that they need.
size_t product_scratch(const std::vector<PackedWeights>& groups, size_t rows, size_t threads,
                       bool gathers) {
  size_t bytes = 0;
  for (const PackedWeights& group : groups)
    bytes = std::max(bytes, Product(group.columns, rows, threads, gathers).scratch_bytes());
  return bytes;
}

// Each output pixel is a row of a product: its input pixel, or a copy of its patch.
Kernel compile_direct(const Layer& layer) {
  const ops::Window& window = layer.geometry.window;
  const bool gathers =
      layer.taps > 1 || !all_ones(window.strides) || window.pads != Dims(window.pads.size());
  const std::vector<PackedWeights> groups = pack_groups(layer);
  return layer.kernel(
      fmt::format("{}, {}", gathers ? "patch product" : "pixel product",
                  groups[0].columns.format().name),
      [geometry = layer.geometry, groups, gathers, channels = layer.channels](const Call& call) {
        const Sliding sliding = geometry.sliding(call);
        const size_t stride = channels * groups.size();
        for (size_t g = 0; g < groups.size(); ++g) {
          const Product product(groups[g].columns, sliding.output_pixels(), call.threads, gathers);
          const ProductOutput output =
              output_of(call, geometry.epilogue).from(0, g * groups[g].columns.columns());
          const float* input = call.inputs[0].as<float>() + g * channels;
          const auto gather = [&](size_t first, size_t count, float* rows, size_t row_stride) {
            gather_patches(sliding, input, channels, stride, first, count, rows, row_stride);
          };
          gathers ? product.run(gather, output, call.scratch)
                  : product.run(input, stride, output, call.scratch);
        }
      },
      [geometry = layer.geometry, groups, gathers](const Call& call) {
        return product_scratch(groups, geometry.sliding(call).output_pixels(), call.threads,
                               gathers);
      });
}

// A product gives each input pixel's share of each tap, and each output pixel sums those it is due.
Kernel compile_transposed(const Layer& layer) {
  const std::vector<PackedWeights> groups = pack_groups(layer);
  const size_t width = layer.taps * layer.filters;
  const auto share_bytes = [width](const Sliding& sliding) {
    return round_up(sliding.input_pixels() * width * sizeof(float), kAlignment);
  };
  return layer.kernel(
      "spread product",
      [geometry = layer.geometry, &kernels = *layer.context.set.convolution, groups, share_bytes,
       width, channels = layer.channels, filters = layer.filters,
       ones = std::vector<float>(width, 1)](const Call& call) {
        const Sliding sliding = geometry.sliding(call);
        auto* shares = reinterpret_cast<float*>(call.scratch);
        std::byte* scratch = call.scratch + share_bytes(sliding);
        for (size_t g = 0; g < groups.size(); ++g) {
          Product(groups[g].columns, sliding.input_pixels(), call.threads)
              .run(call.inputs[0].as<float>() + g * channels, channels * groups.size(),
                   {shares, width}, scratch);
          ChannelSums{true, filters, shares, width, filters, ones.data()}.run(
              kernels, sliding, output_of(call, geometry.epilogue).from(0, g * filters),
              call.threads, scratch);
        }
      },
      [geometry = layer.geometry, groups, share_bytes](const Call& call) {
        const Sliding sliding = geometry.sliding(call);
        return share_bytes(sliding) +
               std::max(ChannelSums::scratch_bytes(sliding, call.threads),
                        product_scratch(groups, sliding.input_pixels(), call.threads, false));
      });
}

bool accepts_convolution(const Node& node, const Context& context) {
  if (!node.is("Conv") && !node.is("ConvTranspose") && !node.is("FusedConv")) return false;
  const Value& weight = *node.input(1);
  return weight.type == ElementType::Float32 && weight.constant && weight.constant->size() > 0 &&
         weight.rank() <= 5 && (!node.input(kScale) || node.input(kScale)->constant) &&
         has_epilogue(node, context);
}

Kernel compile_convolution(const Node& node, const Context& context) {
  const Layer layer(node, context);
  if (layer.channels == 1 && layer.filters == 1) return compile_depthwise(layer);
  if (layer.transposed) return compile_transposed(layer);
  if (const WinogradTransform* transform = winograd_for(layer))
    return compile_winograd(layer, *transform);
  return compile_direct(layer);
}

}  // namespace

std::vector<Lowering> convolution_lowerings() {
  return {{accepts_convolution, compile_convolution}};
}

}  // namespace tercel::cpu
