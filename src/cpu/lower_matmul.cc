// MatMul whose right-hand side is known only in a run. A task packs some of one matrix's columns,
// and takes rows through them while they are in the cache.
#include "base/error.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/product.h"
#include "cpu/lowering.h"

namespace tercel::cpu {
namespace {

constexpr size_t kBandRows = 96;
constexpr size_t kTaskColumns = 128;
// A multiply-add in a tile costs about this much less than an element of a pass over memory.
constexpr size_t kSumsPerElement = 16;

struct Problem {
  Problem(const Call& call, bool transposed) {
    const Operand& a = call.inputs[0];
    const Operand& b = call.inputs[1];
    rows = a.rank() > 1 ? a.dim(-2) : 1;
    depth = a.dim(-1);
    columns = b.rank() > 1 ? b.dim(transposed ? -2 : -1) : 1;
    right = transposed ? MatrixView{b.as<float>(), 1, depth} : MatrixView{b.as<float>(), columns};
    // The rows of a lone matrix may be a batch, whose size must not choose the arithmetic.
    one_row = rows == 1 && a.rank() != 2;

    const auto leading = [](const Operand& x) {
      return x.shape.first(x.rank() - std::min<size_t>(2, x.rank()));
    };
    const size_t rank = std::max(leading(a).size(), leading(b).size());
    for (size_t axis = 0; axis < rank; ++axis) {
      matrices.add(call.outputs[0].shape[axis],
                   {stride_along(leading(a), axis, rank), stride_along(leading(b), axis, rank)});
    }
    // Matrices that meet the same right-hand side are one taller matrix.
    if (!one_row && matrices.rank > 0 &&
        matrices.axes[matrices.rank - 1].strides == Loops<2>::Offsets{1, 0})
      rows *= matrices.take_innermost().size;
  }

  size_t rows;
  size_t depth;
  size_t columns;
  MatrixView right{};
  bool one_row;
  // The strides count whole matrices of a and of b.
  Loops<2> matrices;
};

struct MatMulKernel {
  const InstructionSet& set;
  bool transposed;

  size_t task_columns() const { return round_up(kTaskColumns, set.float32->tile_columns); }

  size_t seat_bytes(const Problem& p) const {
    const PackedColumns packed(*set.float32, p.depth, std::min(p.columns, task_columns()));
    return p.one_row ? 0 : packed.bytes() + RowBand::scratch_bytes(packed, kBandRows);
  }

  // Packing would cost one row more than its product does.
  void multiply_row(const Problem& p, const float* row, MatrixView right, size_t columns,
                    float* out) const {
    transposed ? set.folds->dot_rows(row, right.data, p.depth, p.depth, out, columns)
               : set.folds->weigh_rows(row, right.data, p.depth, p.columns, out, columns);
  }

  void multiply(const Problem& p, const float* left, size_t rows, MatrixView right, size_t columns,
                float* out, std::byte* scratch) const {
    if (p.one_row) return multiply_row(p, left, right, columns, out);
    PackedColumns packed(*set.float32, p.depth, columns);
    packed.pack(right, scratch);
    for (size_t row = 0; row < rows; row += kBandRows) {
      RowBand(packed, left + row * p.depth, p.depth, std::min(kBandRows, rows - row),
              scratch + packed.bytes())
          .multiply({out + row * p.columns, p.columns});
    }
  }

  void operator()(const Call& call) const {
    const Problem p(call, transposed);
    // One row waits only for memory, which is fastest in long runs.
    const Blocks along{p.columns, p.one_row && !transposed
                                      ? round_up(divide_up(p.columns, call.threads), task_columns())
                                      : task_columns()};
    // Each share of the rows packs the columns again, so there are only as many as threads need.
    const size_t wanted = call.threads == 1 ? 1 : 4 * call.threads;
    const size_t shares = divide_up(wanted, p.matrices.turns() * along.count());
    const Blocks down{p.rows, round_up(divide_up(p.rows, shares), kBandRows / 2)};
    const size_t parts = down.count() * along.count();
    const size_t bytes = seat_bytes(p);
    const size_t left_size = call.inputs[0].rank() > 1 ? call.inputs[0].dim(-2) * p.depth : 0;
    const auto run = [&](size_t first, size_t count, size_t seat) {
      for (size_t item = first; item < first + count; ++item) {
        const auto [a, b] = p.matrices.offsets(item / parts);
        const size_t y = item % parts / along.count();
        const size_t x = item % along.count();
        MatrixView right = p.right.from(0, along.first(x));
        right.data += b * p.depth * p.columns;
        multiply(p, call.inputs[0].as<float>() + a * left_size + down.first(y) * p.depth,
                 down.size_of(y), right, along.size_of(x),
                 call.outputs[0].as<float>() + (item / parts * p.rows + down.first(y)) * p.columns +
                     along.first(x),
                 call.scratch + seat * bytes);
      }
    };
    for_runs(call.threads, p.matrices.turns() * parts,
             p.depth * along.size_of(0) * divide_up(down.size_of(0), kSumsPerElement), run);
  }
};

Kernel compile_matmul(const Node& node, const Context& context) {
  const MatMulKernel kernel{context.set, node.attributes.flag("transposed")};
  return {fmt::format("product, {}, {}", context.set.float32->name, context.set.name), kernel,
          [kernel](const Call& call) {
            return call.threads * kernel.seat_bytes(Problem(call, kernel.transposed));
          }};
}

}  // namespace

std::vector<Lowering> matmul_lowerings() {
  return {{[](const Node& node, const Context&) { return node.is("MatMul"); }, compile_matmul}};
}

}  // namespace tercel::cpu
