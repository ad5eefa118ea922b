// Operators that find elements by their values, as a detector's last steps do.
#include "base/error.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/selection.h"
#include "cpu/lowering.h"
#include "ir/inference.h"
#include "ops/selection.h"

namespace tercel::cpu {
namespace {

size_t axis_of(const Node& node) {
  return resolve_axis(node.attributes.integer("axis"), node.input(0)->rank());
}

bool accepts_extreme(const Node& node, const Context&) {
  return node.is("ArgExtreme") && node.input(0)->type == ElementType::Float32;
}

size_t checked_length(const Operand& x, int64_t axis) {
  if (x.dim(axis) > INT32_MAX)
    fail(ErrorCode::Unsupported, "the axis must be shorter than 2^31, got {}", x.dim(axis));
  return x.dim(axis);
}

Kernel compile_extreme(const Node& node, const Context& context) {
  const auto run = [kernel = context.set.selection->find_extremes, axis = axis_of(node),
                    largest = node.attributes.flag("largest"),
                    last = node.attributes.flag("last")](const Call& call) {
    const Operand& x = call.inputs[0];
    const size_t length = checked_length(x, axis);
    const size_t inner = element_count(x.shape.subspan(axis + 1));
    for_column_blocks(call.threads, x.size, length, inner,
                      [&](size_t matrix, size_t first, size_t count) {
                        kernel({x.as<float>() + matrix * length * inner + first, length, inner,
                                count, largest, last},
                               call.outputs[0].as<int64_t>() + matrix * inner + first);
                      });
  };
  return {fmt::format("selection, {}", context.set.name), run};
}

bool accepts_top_k(const Node& node, const Context&) {
  return node.is("TopK") && axis_of(node) + 1 == node.input(0)->rank();
}

// A row of keys for each thread that can have a row.
size_t top_k_scratch(const Call& call) {
  const size_t length = checked_length(call.inputs[0], -1);
  return std::min(call.inputs[0].size, call.threads * length) * sizeof(uint64_t);
}

Kernel compile_top_k(const Node& node, const Context&) {
  const auto run = [largest = node.attributes.flag("largest")](const Call& call) {
    const size_t length = call.inputs[0].dim(-1);
    const size_t wanted = call.outputs[0].dim(-1);
    const auto rank = [&](size_t first, size_t count, size_t seat) {
      for (size_t row = first; row < first + count; ++row) {
        top_k(call.inputs[0].as<float>() + row * length, length, largest, wanted,
              call.outputs[0].as<float>() + row * wanted,
              call.outputs[1].as<int64_t>() + row * wanted,
              reinterpret_cast<uint64_t*>(call.scratch) + seat * length);
      }
    };
    for_runs(call.threads, call.inputs[0].size / length, length, rank);
  };
  return {"selection", run, top_k_scratch};
}

bool accepts_non_zero(const Node& node, const Context&) {
  return node.is("NonZero") && node.data_dependent && node.input(0)->type == ElementType::Bool &&
         node.input(0)->rank() > 0;
}

void non_zero(const Call& call) {
  const Operand& x = call.inputs[0];
  const auto* flags = x.as<uint8_t>();
  const int64_t count = x.size - std::count(flags, flags + x.size, 0);
  auto* out = static_cast<int64_t*>(
      call.results->emplace_back(ElementType::Int64, Shape{std::ssize(x.shape), count}).data());
  // Each offset is written, and stays only if its flag moves the place on. That needs no branch.
  for (int64_t offset = 0, place = 0; place < count; place += flags[offset++] != 0)
    out[place] = offset;
  for (size_t axis = x.rank() - 1; axis > 0; --axis) {
    for (int64_t i = 0; i < count; ++i) {
      out[axis * count + i] = out[i] % x.shape[axis];
      out[i] /= x.shape[axis];
    }
  }
}

Kernel compile_non_zero(const Node&, const Context&) {
  return {.name = "selection", .run = non_zero, .makes_outputs = true};
}

bool accepts_suppression(const Node& node, const Context&) {
  return node.is("NonMaxSuppression") && node.data_dependent;
}

Kernel compile_suppression(const Node& node, const Context& context) {
  return {.name = fmt::format("selection, {}", context.set.name),
          .run =
              [kernel = context.set.selection->suppress,
               centres = node.attributes.flag("centres")](const Call& call) {
                const Integers found =
                    ops::surviving_boxes(call.inputs, centres, call.threads,
                                         [&](auto... arguments) { return kernel(arguments...); });
                call.results->emplace_back(Shape{std::ssize(found) / 3, 3}, found);
              },
          .makes_outputs = true};
}

}  // namespace

std::vector<Lowering> selection_lowerings() {
  return {
      {.accepts = accepts_extreme, .compile = compile_extreme, .any_type = true},
      {.accepts = accepts_top_k, .compile = compile_top_k},
      {.accepts = accepts_non_zero, .compile = compile_non_zero, .any_type = true},
      {.accepts = accepts_suppression, .compile = compile_suppression, .any_type = true},
  };
}

}  // namespace tercel::cpu
