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
  bool guarded;

  // In a packed batch, the longest sequence is at most all the tokens.
  size_t seat_bytes(const Call& call) const {
    return attention_scratch_bytes(set, call.inputs[2].dim(-2), call.inputs[0].dim(-1) / heads,
                                   call.outputs[0].dim(-1) / heads);
  }

  void operator()(const Call& call) const {
    const ops::AttentionSequences sequences(call);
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
      const auto query = sequences.head(call.inputs[0], queries, head);
      const auto key = sequences.head(call.inputs[1], keys, head);
      const auto value = sequences.head(call.inputs[2], keys, head);
      const auto out = sequences.head(call.outputs[0], queries, head);
      const size_t bias_offset =
          sequence * bias_strides[0] + head * bias_strides[1] + first * bias_strides[2];
      attend(set,
             {.query = call.inputs[0].as<float>() + query.offset + first * query.stride,
              .key = call.inputs[1].as<float>() + key.offset,
              .value = call.inputs[2].as<float>() + value.offset,
              .out = call.outputs[0].as<float>() + out.offset + first * out.stride,
              .query_stride = query.stride,
              .key_stride = key.stride,
              .value_stride = value.stride,
              .out_stride = out.stride,
              .queries = queries.count * (part + 1) / parts - first,
              .keys = keys.count,
              .depth = query.width,
              .width = value.width,
              .scale = scale,
              .bias = {bias.present ? bias.as<float>() + bias_offset : nullptr, bias_strides[2],
                       bias_strides[3]},
              .guarded = guarded},
             call.scratch + seat * bytes);
    });
  }
};

Kernel compile_attention(const Node& node, const Context& context) {
  const AttentionKernel kernel{context.set, static_cast<size_t>(node.attributes.integer("heads")),
                               static_cast<float>(node.attributes.number("scale")),
                               node.attributes.flag("guarded")};
  return {fmt::format("attention, {}", context.set.name), kernel,
          [kernel](const Call& call) { return call.threads * kernel.seat_bytes(call); }};
}

}  // namespace

std::vector<Lowering> attention_lowerings() {
  return {
      {[](const Node& node, const Context&) { return node.is("Attention"); }, compile_attention}};
}

}  // namespace tercel::cpu
