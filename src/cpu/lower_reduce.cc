// Reduce, as passes that each fold one run of neighbouring axes. A long run is folded in pieces,
// and then those are, which shares it between threads and keeps sums accurate.
#include "base/error.h"
#include "base/memory.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/loops.h"
#include "cpu/lowering.h"

namespace tercel::cpu {
namespace {

constexpr size_t kRowPiece = 4096;
constexpr size_t kColumnPiece = 128;
constexpr size_t kColumnsAtOnce = 512;

// Folds [outer, length, inner] to [outer, pieces, inner].
struct Pass {
  FoldKernel kernel;
  size_t outer;
  Blocks pieces;
  size_t inner;
  bool last;

  size_t outputs() const { return outer * pieces.count() * inner; }

  void run(const float* in, float* out, float scale, size_t threads) const {
    const Blocks columns{inner, std::min(inner, kColumnsAtOnce)};
    const size_t parts = pieces.count() * columns.count();
    const size_t slab = pieces.size * inner;
    const auto fold = [&](size_t first, size_t count, size_t) {
      if (parts == 1) {
        return kernel({in + first * slab, out + first * inner, pieces.size, inner, inner, count,
                       slab, scale});
      }
      for (size_t item = first; item < first + count; ++item) {
        const size_t piece = item % parts / columns.count();
        const size_t block = item % columns.count();
        kernel({.in = in + item / parts * slab + pieces.first(piece) * inner + columns.first(block),
                .out = out + item / columns.count() * inner + columns.first(block),
                .length = pieces.size_of(piece),
                .stride = inner,
                .width = columns.size_of(block),
                .scale = scale});
      }
    };
    for_runs(threads, outer * parts, pieces.size_of(0) * columns.step, fold);
  }
};

class ReduceKernel {
 public:
  // The passes follow from the symbolic shape, so that a size of 1 in one run changes no result.
  ReduceKernel(const Node& node, const FoldKernels& kernels) {
    const std::string& function = node.attributes.text("function");
    const Fold fold = function == "max"       ? Fold::Max
                      : function == "min"     ? Fold::Min
                      : function == "product" ? Fold::Product
                                              : Fold::Sum;
    rows_ = kernels.rows(fold);
    columns_ = kernels.columns(fold);
    mean_ = function == "mean";
    const Dims& shape = node.input(0)->shape;
    bool open = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool reduced = std::ranges::count(node.attributes.integers("axes"), axis) > 0;
      if (reduced && !open) runs_.push_back({axis, axis});
      open = reduced || (open && shape[axis] == 1);
      if (open) runs_.back().end = axis + 1;
    }
    if (runs_.empty()) runs_.push_back({0, 0});
  }

  size_t scratch_bytes(const Call& call) const { return 2 * buffer_floats(call) * sizeof(float); }

  void operator()(const Call& call) const {
    const Operand& x = call.inputs[0];
    const Operand& y = call.outputs[0];
    const size_t count = x.size / y.size;
    const float scale = mean_ ? 1.0F / count : 1;
    if (count == 0) return columns_({nullptr, y.as<float>(), 0, 0, y.size, 1, 0, scale});
    const float* in = x.as<float>();
    auto* buffer = reinterpret_cast<float*>(call.scratch);
    float* other = buffer + buffer_floats(call);
    for_each_pass(x, [&](const Pass& pass) {
      pass.run(in, pass.last ? y.as<float>() : buffer, pass.last ? scale : 1, call.threads);
      in = buffer;
      std::swap(buffer, other);
    });
  }

 private:
  struct Run {
    size_t begin;
    size_t end;
  };

  void for_each_pass(const Operand& x, FunctionRef<void(const Pass&)> visit) const {
    size_t size = x.size;
    for (const Run& run : runs_) {
      const bool rows = run.end == x.rank();
      const size_t inner = element_count(x.shape.subspan(run.end));
      Blocks pieces{element_count(x.shape.subspan(run.begin, run.end - run.begin)),
                    rows ? kRowPiece : kColumnPiece};
      size /= pieces.size;
      do {
        visit({rows ? rows_ : columns_, size / inner, pieces, inner,
               &run == &runs_.back() && pieces.count() == 1});
        pieces.size = pieces.count();
      } while (pieces.size > 1);
    }
  }

  size_t buffer_floats(const Call& call) const {
    size_t most = 0;
    if (call.inputs[0].size == 0) return 0;
    for_each_pass(call.inputs[0], [&](const Pass& pass) {
      if (!pass.last) most = std::max(most, pass.outputs());
    });
    return round_up(most, kAlignment / sizeof(float));
  }

  FoldKernel rows_;
  FoldKernel columns_;
  bool mean_;
  std::vector<Run> runs_;
};

Kernel compile_reduce(const Node& node, const Context& context) {
  const ReduceKernel kernel(node, *context.set.folds);
  return {fmt::format("fold, {}", context.set.name), kernel,
          [kernel](const Call& call) { return kernel.scratch_bytes(call); }};
}

}  // namespace

std::vector<Lowering> reduce_lowerings() {
  return {{[](const Node& node, const Context&) { return node.is("Reduce"); }, compile_reduce}};
}

}  // namespace tercel::cpu
