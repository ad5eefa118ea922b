// Operators that make one pass over their elements, and are bound by memory.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "cpu/lowering.h"
#include "ir/inference.h"
#include "ops/indexing.h"

namespace tercel::cpu {
namespace {

// Fewer elements than this cost more to hand to another thread than to do.
constexpr size_t kTaskElements = 8192;

// Calls `body(first, count)` for runs of rows of `width` elements.
template <class Body>
void for_row_runs(const Call& call, size_t width, const Body& body) {
  const size_t rows = call.outputs[0].size / width;
  const size_t run = divide_up(kTaskElements, width);
  parallel_for(call.threads, divide_up(rows, run),
               [&](size_t task, size_t) { body(task * run, std::min(run, rows - task * run)); });
}

// Calls `body(offset)` for the first element of each row.
template <class Body>
void for_rows(const Call& call, size_t width, const Body& body) {
  for_row_runs(call, width, [&](size_t first, size_t count) {
    for (size_t row = first; row < first + count; ++row) body(row * width);
  });
}

Kernel named(const Context& context, std::function<void(const Call&)> run) {
  return {fmt::format("rows, {}", context.set.name), std::move(run)};
}

Kernel compile_unary(const Node& node, const Context& context) {
  return named(context, [kernel = context.set.rows->unary(node.op->name)](const Call& call) {
    for_row_runs(call, 1, [&](size_t first, size_t count) {
      kernel(call.inputs[0].as<float>() + first, call.outputs[0].as<float>() + first, 1, count, 0);
    });
  });
}

// The offset of the element of `input` that broadcasts to `position` in `output`.
size_t broadcast_offset(const Operand& input, const Operand& output, size_t position) {
  if (input.size == output.size) return position;
  size_t offset = 0;
  size_t stride = 1;
  for (int64_t axis = -1; axis >= -std::ssize(input.shape); --axis) {
    if (input.dim(axis) > 1) offset += position % output.dim(axis) * stride;
    position /= output.dim(axis);
    stride *= input.dim(axis);
  }
  return offset;
}

Kernel compile_binary(const Node& node, const Context& context) {
  return named(context, [kernel = context.set.rows->binary(node.op->name)](const Call& call) {
    const Operand& a = call.inputs[0];
    const Operand& b = call.inputs[1];
    const Operand& out = call.outputs[0];
    const auto step = [](const Operand& x) { return size_t{x.rank() > 0 && x.dim(-1) > 1}; };
    const size_t width = out.rank() > 0 ? out.dim(-1) : 1;
    for_rows(call, width, [&](size_t at) {
      kernel(a.as<float>() + broadcast_offset(a, out, at), step(a),
             b.as<float>() + broadcast_offset(b, out, at), step(b), out.as<float>() + at, width);
    });
  });
}

Kernel compile_layer_norm(const Node& node, const Context& context) {
  const auto epsilon = static_cast<float>(node.attributes.number("epsilon"));
  const bool centred = node.attributes.flag("centred");
  return named(context,
               [kernel = context.set.rows->layer_norm, epsilon, centred](const Call& call) {
                 const size_t width = call.inputs[0].dim(-1);
                 const float* residual = call.inputs[3].as<float>();
                 for_rows(call, width, [&](size_t at) {
                   kernel(call.inputs[0].as<float>() + at, residual ? residual + at : nullptr,
                          call.inputs[1].as<float>(), call.inputs[2].as<float>(), epsilon, centred,
                          call.outputs[0].as<float>() + at, width);
                 });
               });
}

bool accepts_softmax(const Node& node, const Context&) {
  if (!node.is("Softmax")) return false;
  const int64_t axis = node.attributes.integer("axis");
  return axis == -1 || axis + 1 == std::ssize(node.input(0)->shape);
}

Kernel compile_softmax(const Node&, const Context& context) {
  return named(context, [kernel = context.set.rows->softmax](const Call& call) {
    const size_t width = call.inputs[0].dim(-1);
    for_rows(call, width, [&](size_t at) {
      kernel(call.inputs[0].as<float>() + at, 1, nullptr, call.outputs[0].as<float>() + at, width);
    });
  });
}

bool accepts_gather(const Node& node, const Context&) {
  return node.is("Gather") &&
         (node.input(1)->type == ElementType::Int64 || node.input(1)->type == ElementType::Int32);
}

Kernel compile_gather(const Node& node, const Context& context) {
  const size_t axis = resolve_axis(node.attributes.integer("axis"), node.input(0)->rank());
  return named(context, [axis, from_end = node.attributes.flag("from_end")](const Call& call) {
    const Operand& data = call.inputs[0];
    const Operand& indices = call.inputs[1];
    const size_t width = element_count(data.shape.subspan(axis + 1));
    for_rows(call, width, [&](size_t at) {
      const size_t i = at / width % indices.size;
      const int64_t index =
          indices.type == ElementType::Int64 ? indices.as<int64_t>()[i] : indices.as<int32_t>()[i];
      const size_t row = at / width / indices.size * data.dim(axis) +
                         ops::checked_index(index, data.dim(axis), from_end);
      std::memcpy(call.outputs[0].as<float>() + at,
                  data.as<std::byte>() + row * width * sizeof(float), width * sizeof(float));
    });
  });
}

}  // namespace

std::vector<Lowering> row_lowerings() {
  return {
      {[](const Node& node, const Context& context) {
         return context.set.rows->unary(node.op->name) != nullptr;
       },
       compile_unary},
      {[](const Node& node, const Context& context) {
         return context.set.rows->binary(node.op->name) != nullptr;
       },
       compile_binary},
      {[](const Node& node, const Context&) { return node.is("LayerNorm"); }, compile_layer_norm},
      {accepts_softmax, compile_softmax},
      {accepts_gather, compile_gather},
  };
}

}  // namespace tercel::cpu
