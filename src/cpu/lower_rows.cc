// Operators that normalise along an axis.
#include "base/error.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/folds.h"
#include "cpu/lowering.h"
#include "ir/inference.h"

namespace tercel::cpu {
namespace {

// Softmax puts rows shorter than this side by side in the lanes, since each would fill few.
constexpr size_t kShortRow = 16;
constexpr size_t kColumnsAtOnce = 256;

// Calls `body(offset)` for the first element of each row.
template <class Body>
void for_rows(const Call& call, size_t width, const Body& body) {
  for_runs(call.threads, call.outputs[0].size / width, width,
           [&](size_t first, size_t count, size_t) {
             for (size_t row = first; row < first + count; ++row) body(row * width);
           });
}

Kernel named(const Context& context, std::function<void(const Call&)> run) {
  return {fmt::format("rows, {}", context.set.name), std::move(run)};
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

void softmax_short_rows(const InstructionSet& set, const Call& call) {
  constexpr ptrdiff_t kWord = sizeof(float);
  constexpr ptrdiff_t kLine = kColumnsAtOnce * kWord;
  const size_t width = call.inputs[0].dim(-1);
  const ptrdiff_t row_bytes = width * kWord;
  const Blocks rows{call.inputs[0].size / width, kColumnsAtOnce};
  for_runs(call.threads, rows.count(), width * rows.step, [&](size_t first, size_t count, size_t) {
    alignas(64) float columns[kShortRow * kColumnsAtOnce];
    auto* bytes = reinterpret_cast<std::byte*>(columns);
    for (size_t block = first; block < first + count; ++block) {
      const size_t at = rows.first(block) * row_bytes;
      const size_t height = rows.size_of(block);
      const CopyTile to_columns{call.inputs[0].as<std::byte>() + at,
                                bytes,
                                kWord,
                                {width, {kWord, kLine}},
                                {height, {row_bytes, kWord}}};
      const CopyTile to_rows{bytes,
                             call.outputs[0].as<std::byte>() + at,
                             kWord,
                             {height, {kWord, row_bytes}},
                             {width, {kLine, kWord}}};
      set.copy(to_columns);
      set.folds->softmax_columns(columns, columns, width, kColumnsAtOnce, height);
      set.copy(to_rows);
    }
  });
}

void softmax_rows(const InstructionSet& set, const Call& call) {
  const size_t width = call.inputs[0].dim(-1);
  if (width < kShortRow) return softmax_short_rows(set, call);
  for_rows(call, width, [&](size_t at) {
    set.rows->softmax(call.inputs[0].as<float>() + at, 1, nullptr, call.outputs[0].as<float>() + at,
                      width);
  });
}

void softmax_columns(const InstructionSet& set, const Call& call, size_t axis) {
  const Operand& x = call.inputs[0];
  const size_t length = x.dim(axis);
  const size_t inner = element_count(x.shape.subspan(axis + 1));
  for_column_blocks(
      call.threads, x.size, length, inner, [&](size_t matrix, size_t first, size_t count) {
        const size_t at = matrix * length * inner + first;
        set.folds->softmax_columns(x.as<float>() + at, call.outputs[0].as<float>() + at, length,
                                   inner, count);
      });
}

Kernel compile_softmax(const Node& node, const Context& context) {
  const Dims& shape = node.input(0)->shape;
  const size_t axis = resolve_axis(node.attributes.integer("axis"), shape.size());
  return named(context,
               [&set = context.set, axis, last = axis + 1 == shape.size()](const Call& call) {
                 last ? softmax_rows(set, call) : softmax_columns(set, call, axis);
               });
}

}  // namespace

std::vector<Lowering> row_lowerings() {
  return {
      {[](const Node& node, const Context&) { return node.is("LayerNorm"); }, compile_layer_norm},
      {[](const Node& node, const Context&) { return node.is("Softmax"); }, compile_softmax},
  };
}

}  // namespace tercel::cpu
