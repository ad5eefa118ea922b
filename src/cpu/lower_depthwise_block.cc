// Takes strips of rows through all of a block's convolutions, so that its wide images stay in one
// core's cache. Each stage is the kernel that it would be alone, and gives the same bits.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "cpu/lowering.h"
#include "ops/depthwise_block.h"
#include "ops/window.h"

namespace tercel::cpu {
namespace {

using Block = ops::DepthwiseBlock;
using Sizes = std::array<int64_t, 4>;

// A strip of both wide images takes half of the smallest L2, but has pixels enough for a product.
constexpr int64_t kStripBytes = 256 << 10;
constexpr int64_t kLeastStripPixels = 96;
// With fewer rows for each thread, too many of them would be computed twice.
constexpr int64_t kLeastThreadRows = 6;

struct Image {
  Sizes sizes;
  float* data = nullptr;

  int64_t row_floats() const { return sizes[2] * sizes[3]; }
  size_t bytes() const { return round_up(element_count(sizes) * sizeof(float), kAlignment); }
  Image rows(int64_t first, int64_t count) const {
    return {{1, count, sizes[2], sizes[3]}, data ? data + first * row_floats() : nullptr};
  }
  Operand operand() const {
    return {ElementType::Float32, sizes, element_count(sizes), data, true};
  }
};

Image image_of(const Operand& x) {
  return {{x.shape[0], x.shape[1], x.shape[2], x.shape[3]}, x.as<float>()};
}

// The images of a call or of a strip, from the input to the output.
struct Images {
  std::array<Image, 4> chain;
  float* residual;
  // The depthwise stage's symbols: its padding at the top and on the left.
  std::array<int64_t, 2> before;
};

struct BlockKernel {
  std::vector<Kernel> stages;
  ops::Window window;
  int64_t wide;
  // What any stage needs on one thread.
  size_t stage_bytes = 0;

  template <class Action>
  void with_call(const Call& call, size_t stage, const Images& images, size_t threads,
                 std::byte* scratch, const Action& action) const {
    const Operand residual{.data = stage + 1 == stages.size() ? images.residual : nullptr};
    const std::array inputs{images.chain[stage].operand(), Operand(),
                            call.inputs[Block::weight_of(stage) + 1], residual};
    const std::array outputs{images.chain[stage + 1].operand()};
    action(Call{inputs, outputs, call.attributes, images.before, threads, scratch});
  }

  Images images_of(const Call& call) const {
    const Image x = image_of(call.inputs[0]);
    const Image y = image_of(call.outputs[0]);
    Images images{{x, Image{{x.sizes[0], x.sizes[1], x.sizes[2], wide}},
                   Image{{y.sizes[0], y.sizes[1], y.sizes[2], wide}}},
                  call.inputs[Block::kResidual].as<float>(),
                  {window.axis(call, 0).before, window.axis(call, 1).before}};
    images.chain[stages.size()] = y;
    return images;
  }

  // Strips for each image, or 0 to run each stage whole.
  static int64_t strips_of(const Call& call, const Images& whole, int64_t stride) {
    const auto threads = static_cast<int64_t>(call.threads);
    const auto [count, height, width, channels] = whole.chain[2].sizes;
    if (count * std::max<int64_t>(1, height / kLeastThreadRows) < threads) return 0;
    const int64_t row_bytes =
        (whole.chain[1].row_floats() * stride + width * channels) * int64_t{sizeof(float)};
    const size_t rows =
        std::max<size_t>(kStripBytes / row_bytes, divide_up(kLeastStripPixels, width));
    const size_t strips = round_up(divide_up(height, rows), count % threads == 0 ? 1 : threads);
    return std::min(height, static_cast<int64_t>(strips));
  }

  // The wide images of the tallest strip.
  Images buffers_of(const Images& whole, int64_t strips) const {
    Images buffers = whole;
    const auto rows = static_cast<int64_t>(divide_up(whole.chain[2].sizes[1], strips));
    buffers.chain[1] = whole.chain[1].rows(
        0, std::min(whole.chain[1].sizes[1], (rows - 1) * window.strides[0] + reach()));
    buffers.chain[2] = whole.chain[2].rows(0, rows);
    return buffers;
  }

  int64_t reach() const { return (window.kernel[0] - 1) * window.dilations[0] + 1; }
  size_t bytes_of(const Images& images) const {
    return images.chain[1].bytes() + (stages.size() == 3 ? images.chain[2].bytes() : 0);
  }

  // Puts the wide images in `memory`, and returns what follows them.
  std::byte* place(Images& images, std::byte* memory) const {
    images.chain[1].data = reinterpret_cast<float*>(memory);
    if (stages.size() == 3)
      images.chain[2].data = reinterpret_cast<float*>(memory + images.chain[1].bytes());
    return memory + bytes_of(images);
  }

  size_t scratch_of(const Call& call, const Images& images, size_t threads) const {
    size_t bytes = 0;
    for (size_t i = 0; i < stages.size(); ++i) {
      with_call(call, i, images, threads, nullptr,
                [&](const Call& stage) { bytes = std::max(bytes, stages[i].scratch(stage)); });
    }
    return bytes;
  }

  size_t scratch(const Call& call) const {
    if (call.outputs[0].size == 0) return 0;
    const Images whole = images_of(call);
    const int64_t strips = strips_of(call, whole, window.strides[0]);
    return strips == 0 ? bytes_of(whole) + scratch_of(call, whole, call.threads)
                       : call.threads * (bytes_of(buffers_of(whole, strips)) + stage_bytes);
  }

  void run_stage(const Call& call, size_t i, const Images& images, size_t threads,
                 std::byte* memory) const {
    if (element_count(images.chain[i + 1].sizes) > 0)
      with_call(call, i, images, threads, memory, stages[i].run);
  }

  // The rows of the widened image, counted through the batch, that a seat's buffer holds.
  struct alignas(kAlignment) Held {
    int64_t begin;
    int64_t end;
  };

  void run_strip(const Call& call, const Images& whole, int64_t strips, int64_t task, Held& held,
                 std::byte* memory) const {
    Images strip = buffers_of(whole, strips);
    std::byte* rest = place(strip, memory);
    const Image widened = strip.chain[1];
    const int64_t image = task / strips;
    const int64_t height = whole.chain[0].sizes[1];
    const int64_t out_height = whole.chain[2].sizes[1];
    const int64_t first = out_height * (task % strips) / strips;
    const int64_t count = out_height * (task % strips + 1) / strips - first;
    const int64_t top = first * window.strides[0] - whole.before[0];
    const int64_t begin = image * height + std::clamp<int64_t>(top, 0, height);
    const int64_t end =
        image * height +
        std::clamp<int64_t>(top + (count - 1) * window.strides[0] + reach(), 0, height);

    // The strip before shares its last rows with this one.
    const int64_t kept =
        begin >= held.begin ? std::clamp<int64_t>(held.end - begin, 0, end - begin) : 0;
    if (kept > 0) {
      std::memmove(widened.data, widened.rows(begin - held.begin, kept).data,
                   kept * widened.row_floats() * sizeof(float));
    }
    held = {begin, end};
    strip.chain[0] = whole.chain[0].rows(begin + kept, end - begin - kept);
    strip.chain[1] = widened.rows(kept, end - begin - kept);
    run_stage(call, Block::kExpand, strip, 1, rest);

    const Image& output = whole.chain[stages.size()];
    strip.chain[1] = widened.rows(0, end - begin);
    strip.chain[2].sizes[1] = count;
    strip.chain[stages.size()] = output.rows(image * out_height + first, count);
    strip.residual =
        Image{output.sizes, whole.residual}.rows(image * out_height + first, count).data;
    strip.before[0] = begin - image * height - top;
    for (size_t i = Block::kDepthwise; i < stages.size(); ++i) run_stage(call, i, strip, 1, rest);
  }

  void run(const Call& call) const {
    Images whole = images_of(call);
    const int64_t strips = strips_of(call, whole, window.strides[0]);
    if (strips == 0) {
      std::byte* rest = place(whole, call.scratch);
      for (size_t i = 0; i < stages.size(); ++i) run_stage(call, i, whole, call.threads, rest);
      return;
    }
    const size_t seat_bytes = scratch(call) / call.threads;
    std::array<Held, kMaxThreads> held;
    std::fill_n(held.begin(), call.threads, Held{0, 0});
    parallel_for(call.threads, whole.chain[0].sizes[0] * strips, [&](size_t task, size_t seat) {
      run_strip(call, whole, strips, static_cast<int64_t>(task), held[seat],
                call.scratch + seat * seat_bytes);
    });
  }
};

Node stage_of(const Node& node, size_t index) {
  Node stage = Block::stage(node, index, node.input(0));
  if (index == Block::kDepthwise)
    stage.attributes.set("pads", Dims{Dim::symbol(0, "top"), Dim::symbol(1, "left"), 0, 0});
  return stage;
}

bool accepts_block(const Node& node, const Context& context) {
  if (!node.is("DepthwiseBlock")) return false;
  for (size_t i = 0; i < Block::stages(node); ++i) {
    if (!convolution_lowerings()[0].accepts(stage_of(node, i), context)) return false;
  }
  return true;
}

Kernel compile_block(const Node& node, const Context& context) {
  const Shape& filters = node.input(Block::weight_of(Block::kDepthwise))->constant->shape();
  const auto block = std::make_shared<BlockKernel>(
      BlockKernel{{}, {node.attributes, std::span(filters).subspan(2)}, filters[0]});
  std::vector<size_t> packed;
  for (size_t i = 0; i < Block::stages(node); ++i) {
    block->stages.push_back(convolution_lowerings()[0].compile(stage_of(node, i), context));
    packed.push_back(Block::weight_of(i));
  }
  // A product works in bands of a bounded height, so some count of pixels up to here needs the
  // most.
  const std::vector<Operand> inputs(node.inputs.size());
  for (int64_t pixels = 12; pixels <= 384; pixels += 12) {
    const Image line{{1, 1, pixels, 1}};
    block->stage_bytes =
        std::max(block->stage_bytes,
                 block->scratch_of({inputs, {}, node.attributes}, {{line, line, line, line}}, 1));
  }
  return {fmt::format("strips of a depthwise block, {}", context.set.name),
          [block](const Call& call) { block->run(call); },
          [block](const Call& call) { return block->scratch(call); }, packed};
}

}  // namespace

std::vector<Lowering> depthwise_block_lowerings() { return {{accepts_block, compile_block}}; }

}  // namespace tercel::cpu
