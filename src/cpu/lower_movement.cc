// Operators that only move elements, of any type, or count.
#include <cstring>
#include <numeric>

#include "base/convert.h"
#include "base/error.h"
#include "cpu/kernels/copy.h"
#include "cpu/lowering.h"
#include "ir/inference.h"
#include "ops/indexing.h"
#include "ops/padding.h"

namespace tercel::cpu {
namespace {

// In bytes, as `x` is broadcast to the rank of the call's output.
ptrdiff_t stride_of(const Call& call, const Operand& x, size_t axis) {
  return stride_along(x.shape, axis, call.outputs[0].rank()) * size_of(x.type);
}

Kernel named(const Context& context, std::function<void(const Call&)> run) {
  return {fmt::format("copy, {}", context.set.name), std::move(run)};
}

// Fills the output from `source`, where `stride(axis)` goes with each of the output's axes.
void copy_to_output(CopyKernel copy, const Call& call, const std::byte* source,
                    FunctionRef<ptrdiff_t(size_t)> stride) {
  const Operand& out = call.outputs[0];
  CopyLoops loops;
  for (size_t axis = 0; axis < out.rank(); ++axis)
    loops.add(out.shape[axis], {stride(axis), stride_of(call, out, axis)});
  copy_strided(copy, loops, size_of(out.type), source, out.as<std::byte>(), call.threads);
}

Kernel compile_transpose(const Node& node, const Context& context) {
  return named(context, [copy = context.set.copy,
                         order = node.attributes.integers("order")](const Call& call) {
    const Operand& x = call.inputs[0];
    copy_to_output(copy, call, x.as<std::byte>(),
                   [&](size_t axis) { return stride_of(call, x, order[axis]); });
  });
}

Kernel compile_expand(const Node&, const Context& context) {
  return named(context, [copy = context.set.copy](const Call& call) {
    const Operand& x = call.inputs[0];
    copy_to_output(copy, call, x.as<std::byte>(),
                   [&](size_t axis) { return stride_of(call, x, axis); });
  });
}

Kernel compile_slice(const Node& node, const Context& context) {
  return named(context, [copy = context.set.copy, starts = node.attributes.dims("starts"),
                         steps = node.attributes.integers("steps")](const Call& call) {
    const Operand& x = call.inputs[0];
    const std::byte* first = x.as<std::byte>();
    for (size_t axis = 0; axis < x.rank(); ++axis)
      first += starts[axis].evaluate(call.symbols) * stride_of(call, x, axis);
    copy_to_output(copy, call, first,
                   [&](size_t axis) { return stride_of(call, x, axis) * steps[axis]; });
  });
}

Kernel compile_concat(const Node& node, const Context& context) {
  const size_t joined = resolve_axis(node.attributes.integer("axis"), node.input(0)->rank());
  Kernel kernel = named(context, [copy = context.set.copy, joined](const Call& call) {
    const Operand& out = call.outputs[0];
    std::byte* target = out.as<std::byte>();
    for (const Operand& part : call.inputs) {
      CopyLoops loops;
      for (size_t axis = 0; axis < out.rank(); ++axis)
        loops.add(part.shape[axis], {stride_of(call, part, axis), stride_of(call, out, axis)});
      if (part.data != target)
        copy_strided(copy, loops, size_of(out.type), part.as<std::byte>(), target, call.threads);
      target += part.shape[joined] * stride_of(call, out, joined);
    }
  });
  kernel.joins_inputs = product(std::span(node.outputs[0]->shape).first(joined)) == 1;
  return kernel;
}

// Along each axis the output falls into stretches that step evenly through the input. Each
// combination of stretches is one strided copy.
struct PadKernel {
  CopyKernel copy;
  Dims before;
  ops::PadMode mode;
  Tensor value;

  void operator()(const Call& call) const {
    pad(call, 0, {}, call.inputs[0].as<std::byte>(), call.outputs[0].as<std::byte>());
  }

  void pad(const Call& call, size_t axis, const CopyLoops& outer, const std::byte* from,
           std::byte* to) const {
    const Operand& x = call.inputs[0];
    const Operand& y = call.outputs[0];
    if (axis == y.rank()) return copy_strided(copy, outer, size_of(y.type), from, to, call.threads);
    const int64_t offset = before[axis].evaluate(call.symbols);
    const auto source = [&](int64_t o) { return ops::pad_source(o - offset, x.shape[axis], mode); };
    const ptrdiff_t from_stride = stride_of(call, x, axis);
    const ptrdiff_t to_stride = stride_of(call, y, axis);
    for (int64_t first = 0, count = 0; first < y.shape[axis]; first += count) {
      const bool inside = first == offset && x.shape[axis] > 0;
      const int64_t room = (first < offset ? offset : y.shape[axis]) - first;
      const int64_t step = inside ? 1 : room > 1 ? source(first + 1) - source(first) : 0;
      count = inside ? x.shape[axis] : 1;
      while (!inside && count < room && source(first + count) == source(first) + count * step)
        ++count;
      CopyLoops loops = outer;
      loops.add(count, {step * from_stride, to_stride});
      if (source(first) < 0) {
        fill(call, axis + 1, loops, to + first * to_stride);
      } else {
        pad(call, axis + 1, loops, from + source(first) * from_stride, to + first * to_stride);
      }
    }
  }

  void fill(const Call& call, size_t axis, const CopyLoops& outer, std::byte* to) const {
    const ptrdiff_t bytes = size_of(value.type());
    CopyLoops loops;
    for (size_t i = 0; i < outer.rank; ++i)
      loops.add(outer.axes[i].size, {0, outer.axes[i].strides[1]});
    loops.add(element_count(call.outputs[0].shape.subspan(axis)), {0, bytes});
    copy_strided(copy, loops, bytes, value.bytes().data(), to, call.threads);
  }
};

Kernel compile_pad(const Node& node, const Context& context) {
  const Tensor value({}, std::vector{node.attributes.number("value")});
  return named(context,
               PadKernel{context.set.copy, node.attributes.dims("before"),
                         ops::pad_mode(node.attributes), convert(value, node.input(0)->type)});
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
    const size_t length = data.dim(axis);
    const size_t width = element_count(data.shape.subspan(axis + 1));
    const size_t bytes = width * size_of(data.type);
    const auto copy_rows = [&](size_t first, size_t count, size_t) {
      const std::byte* table = data.as<std::byte>() + first / indices.size * length * bytes;
      std::byte* out = call.outputs[0].as<std::byte>() + first * bytes;
      for (size_t i = first % indices.size; count > 0; --count, out += bytes) {
        const int64_t index = indices.type == ElementType::Int64 ? indices.as<int64_t>()[i]
                                                                 : indices.as<int32_t>()[i];
        const std::byte* row = table + ops::checked_index(index, length, from_end) * bytes;
        // A move of a known size needs no call.
        bytes == sizeof(float) ? std::memcpy(out, row, sizeof(float))
                               : std::memcpy(out, row, bytes);
        if (++i < indices.size) continue;
        i = 0;
        table += length * bytes;
      }
    };
    for_runs(call.threads, call.outputs[0].size / width, width, copy_rows);
  });
}

bool accepts_gather_nd(const Node& node, const Context&) {
  return node.is("GatherND") && node.input(1)->type == ElementType::Int64;
}

Kernel compile_gather_nd(const Node& node, const Context& context) {
  return named(context, [batch_axes = node.attributes.integer("batch_axes")](const Call& call) {
    const Operand& data = call.inputs[0];
    const size_t depth = call.inputs[1].dim(-1);
    const size_t width = element_count(data.shape.subspan(batch_axes + depth));
    const size_t bytes = width * size_of(data.type);
    const size_t slices = call.outputs[0].size / width;
    const size_t per_batch = slices / element_count(data.shape.first(batch_axes));
    for_runs(call.threads, slices, width, [&](size_t first, size_t count, size_t) {
      const auto* index = call.inputs[1].as<int64_t>() + first * depth;
      for (size_t slice = first; slice < first + count; ++slice) {
        size_t row = slice / per_batch;
        for (const int64_t length : data.shape.subspan(batch_axes, depth))
          row = row * length + ops::checked_index(*index++, length);
        std::memcpy(call.outputs[0].as<std::byte>() + slice * bytes,
                    data.as<std::byte>() + row * bytes, bytes);
      }
    });
  });
}

Kernel compile_iota(const Node&, const Context&) {
  return {"sizes", [](const Call& call) {
            for_runs(call.threads, call.outputs[0].size, 1,
                     [&](size_t first, size_t count, size_t) {
                       auto* out = call.outputs[0].as<int64_t>() + first;
                       std::iota(out, out + count, static_cast<int64_t>(first));
                     });
          }};
}

Kernel compile_dimensions(const Node& node, const Context&) {
  return {"sizes", [values = node.attributes.dims("values")](const Call& call) {
            std::ranges::transform(values, call.outputs[0].as<int64_t>(),
                                   [&](const Dim& dim) { return dim.evaluate(call.symbols); });
          }};
}

}  // namespace

std::vector<Lowering> movement_lowerings() {
  std::vector<Lowering> lowerings{
      {[](const Node& node, const Context&) { return node.is("Concat"); }, compile_concat},
      {[](const Node& node, const Context&) { return node.is("Dimensions"); }, compile_dimensions},
      {[](const Node& node, const Context&) { return node.is("Expand"); }, compile_expand},
      {accepts_gather, compile_gather},
      {accepts_gather_nd, compile_gather_nd},
      {[](const Node& node, const Context&) { return node.is("Iota"); }, compile_iota},
      {[](const Node& node, const Context&) { return node.is("Pad"); }, compile_pad},
      {[](const Node& node, const Context&) { return node.is("Slice"); }, compile_slice},
      {[](const Node& node, const Context&) { return node.is("Transpose"); }, compile_transpose},
  };
  for (Lowering& lowering : lowerings) lowering.any_type = true;
  return lowerings;
}

}  // namespace tercel::cpu
