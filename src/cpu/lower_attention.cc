#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "cpu/kernels/attention.h"
#include "cpu/lowering.h"
#include "ops/attention.h"

namespace tercel::cpu {
namespace {

struct AttentionKernel {
  const InstructionSet& set;
  size_t heads;
  float scale;

  // In a packed batch, the longest sequence is at most all the tokens.
  size_t seat_bytes(const Call& call) const {
    const Operand& value = call.inputs[2];
    return attention_scratch_bytes(set, value.dim(-2), call.inputs[0].dim(-1) / heads,
                                   value.dim(-1) / heads);
  }

  void operator()(const Call& call) const {
    const ops::AttentionSequences sequences(call);
    const size_t query_stride = call.inputs[0].dim(-1);
    const size_t value_stride = call.inputs[2].dim(-1);
    const size_t depth = query_stride / heads;
    const size_t width = value_stride / heads;
    const Operand& bias = call.inputs[3];
    std::array<size_t, 4> bias_strides{};
    for (size_t i = 0, stride = 1; i < bias.rank(); stride *= bias.dim(bias.rank() - ++i)) {
      bias_strides[3 - i] = bias.dim(bias.rank() - 1 - i) == 1 ? 0 : stride;
    }
    // With more threads than heads, they share out each head's queries too.
    const size_t parts = std::min(divide_up(call.threads * 2, sequences.count() * heads),
                                  divide_up(call.inputs[0].dim(-2), 48));
    const size_t bytes = seat_bytes(call);

    // Tasks go head by head, so that each thread's share holds long and short sequences alike.
    parallel_for(call.threads, heads * sequences.count() * parts, [&](size_t task, size_t seat) {
      const size_t part = task % parts;
      const size_t sequence = task / parts % sequences.count();
      const size_t head = task / parts / sequences.count();
      const auto queries = sequences.queries(sequence);
      const auto keys = sequences.keys(sequence);
      const size_t first = queries.count * part / parts;
      const size_t row = queries.begin + first;
      const size_t bias_offset =
          sequence * bias_strides[0] + head * bias_strides[1] + first * bias_strides[2];
      attend(set,
             {.query = call.inputs[0].as<float>() + row * query_stride + head * depth,
              .key = call.inputs[1].as<float>() + keys.begin * query_stride + head * depth,
              .value = call.inputs[2].as<float>() + keys.begin * value_stride + head * width,
              .out = call.outputs[0].as<float>() + row * value_stride + head * width,
              .query_stride = query_stride,
              .value_stride = value_stride,
              .queries = queries.count * (part + 1) / parts - first,
              .keys = keys.count,
              .depth = depth,
              .width = width,
              .scale = scale,
              .bias = {bias.present ? bias.as<float>() + bias_offset : nullptr, bias_strides[2],
                       bias_strides[3]}},
             call.scratch + seat * bytes);
    });
  }
};

Kernel compile_attention(const Node& node, const Context& context) {
  const AttentionKernel kernel{context.set, static_cast<size_t>(node.attributes.integer("heads")),
                               static_cast<float>(node.attributes.number("scale"))};
  return {fmt::format("attention, {}", context.set.name), kernel,
          [kernel](const Call& call) { return call.threads * kernel.seat_bytes(call); }};
}

}  // namespace

std::vector<Lowering> attention_lowerings() {
  return {
      {[](const Node& node, const Context&) { return node.is("Attention"); }, compile_attention}};
}

}  // namespace tercel::cpu
