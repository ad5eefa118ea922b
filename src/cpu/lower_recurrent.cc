// LSTM, GRU and RNN with constant weights. One product feeds the gates of all steps. Then each
// direction of each share of the batch runs through time as one task, which waits for no other.
#include <cmath>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/kernels/loops.h"
#include "cpu/weights.h"
#include "ops/recurrent.h"

namespace tercel::cpu {
namespace {

using enum ops::Recurrence::Input;

// With fewer sequences than this, a share's products mostly wait for the weights.
constexpr size_t kLeastShare = 4;

// Packs some rows of all the directions' matrices.
PackedWeights pack_rows(const Context& context, const Tensor& matrices, size_t first, size_t rows) {
  const size_t depth = matrices.shape()[2];
  return pack_weights(context, matrices,
                      {static_cast<const float*>(matrices.data()) + first * depth, 1, depth}, depth,
                      rows);
}

// The arithmetic of one step, on rows of `size` elements.
struct Gates {
  void add(float* to, const float* x) const { plus(to, x, to, size); }

  void activate(size_t function, float* gate, size_t count = 1) const {
    if (std::isfinite(bound)) clip(gate, -bound, bound, gate, count * size);
    functions[function](gate, gate, 1, count * size, 0);
  }

  // to = other + weight * (to - other).
  void blend(float* to, const float* other, const float* weight) const {
    minus(to, other, to, size);
    times(to, weight, to, size);
    add(to, other);
  }

  // `hidden` has gone into the sums, and so is free for the peepholes' products.
  void finish_lstm(float* sums, const float* peepholes, float* cell, float* hidden) const {
    const auto open = [&](size_t gate) {
      if (peepholes) {
        times(peepholes + gate * size, cell, hidden, size);
        add(sums + gate * size, hidden);
      }
      activate(0, sums + gate * size);
      return sums + gate * size;
    };
    float* candidate = sums + 3 * size;
    activate(1, candidate);
    const float* input = open(0);
    if (input_forget) {
      blend(candidate, cell, input);
      std::copy_n(candidate, size, cell);
    } else {
      times(open(2), cell, cell, size);
      times(input, candidate, candidate, size);
      add(cell, candidate);
    }
    const float* output = open(1);
    functions[2](cell, hidden, 1, size, 0);
    times(output, hidden, hidden, size);
  }

  size_t size;
  float bound;
  bool input_forget;
  BinaryKernel plus;
  BinaryKernel minus;
  BinaryKernel times;
  ParametricKernel clip;
  std::array<UnaryKernel, 3> functions{};
};

struct Direction {
  PackedWeights input;
  // GRU's last gate has a product of its own, and is the second of these.
  std::vector<PackedWeights> recurrent;
  Gates gates;
};

class RecurrentKernel {
 public:
  RecurrentKernel(const Node& node, const Context& context)
      : options_(node.op->name, node.attributes),
        size_(node.input(Recurrent)->constant->shape()[2]),
        sums_(options_.gates * size_) {
    const RowKernels& rows = *context.set.rows;
    const Tensor& recurrent = *node.input(Recurrent)->constant;
    const size_t joint = options_.gates == 3 ? 2 * size_ : sums_;
    for (size_t d = 0; d < options_.directions; ++d) {
      Direction& direction = directions_.emplace_back(Direction{
          pack_rows(context, *node.input(Weight)->constant, d * sums_, sums_),
          {pack_rows(context, recurrent, d * sums_, joint)},
          {size_, static_cast<float>(options_.clip), options_.input_forget, rows.binary("Add"),
           rows.binary("Sub"), rows.binary("Mul"), rows.parametric("Clip")}});
      if (joint < sums_)
        direction.recurrent.push_back(pack_rows(context, recurrent, d * sums_ + joint, size_));
      for (size_t i = 0; i < options_.activations.size() / options_.directions; ++i)
        direction.gates.functions[i] = rows.unary(options_.activation(d, i).name);
    }
  }

  size_t scratch_bytes(const Call& call) const {
    const Layout layout = layout_of(call);
    return layout.fed_bytes + layout.work_bytes;
  }

  void run(const Call& call) const {
    const Layout layout = layout_of(call);
    const Operand& x = call.inputs[X];
    const size_t rows = x.dim(0) * x.dim(1);
    auto* fed = reinterpret_cast<float*>(call.scratch);
    std::byte* work = call.scratch + layout.fed_bytes;
    for (size_t d = 0; d < directions_.size() && rows > 0; ++d) {
      Product(directions_[d].input.columns, rows, call.threads)
          .run(x.as<float>(), x.dim(2), {fed + d * rows * sums_, sums_, {bias(call, d, 0)}}, work);
    }
    const size_t shares = layout.shares.count();
    parallel_for(call.threads, directions_.size() * shares, [&](size_t task, size_t seat) {
      const size_t d = task / shares;
      const size_t first = layout.shares.first(task % shares);
      std::byte* memory = work + seat * layout.seat_bytes;
      run_share({call, d, first, layout.shares.size_of(task % shares), layout.step_threads,
                 reinterpret_cast<float*>(memory), memory + layout.sums_bytes},
                fed + (d * rows + first) * sums_);
    });
  }

 private:
  struct Layout {
    Blocks shares;
    // The threads that are left over help with each step's product.
    size_t step_threads;
    size_t fed_bytes;
    size_t sums_bytes;
    size_t seat_bytes;
    size_t work_bytes;
  };

  struct Share {
    const Call& call;
    size_t direction;
    size_t first;
    size_t count;
    size_t threads;
    float* sums;
    std::byte* scratch;
  };

  Layout layout_of(const Call& call) const {
    const size_t batch = call.inputs[X].dim(1);
    const size_t rows = call.inputs[X].dim(0) * batch;
    const size_t wanted = divide_up(call.threads, directions_.size());
    Layout layout{{batch, std::max(kLeastShare, divide_up(batch, wanted))}};
    if (batch == 0) return layout;
    const size_t seats = std::min(call.threads, directions_.size() * layout.shares.count());
    layout.step_threads = call.threads / seats;
    layout.fed_bytes = round_up(directions_.size() * rows * sums_ * sizeof(float), kAlignment);
    layout.sums_bytes = round_up(layout.shares.step * sums_ * sizeof(float), kAlignment);
    for (const Direction& direction : directions_) {
      for (const PackedWeights& weights : direction.recurrent) {
        for (const size_t share : {size_t{0}, layout.shares.count() - 1}) {
          const Product step(weights.columns, layout.shares.size_of(share), layout.step_threads);
          layout.seat_bytes = std::max(layout.seat_bytes, layout.sums_bytes + step.scratch_bytes());
        }
      }
      if (rows == 0) continue;
      const Product feed(direction.input.columns, rows, call.threads);
      layout.work_bytes = std::max(layout.work_bytes, feed.scratch_bytes());
    }
    layout.work_bytes = std::max(layout.work_bytes, seats * layout.seat_bytes);
    return layout;
  }

  const float* bias(const Call& call, size_t direction, size_t first) const {
    const Operand& all = call.inputs[Bias];
    return all.present ? all.as<float>() + 2 * direction * sums_ + first : nullptr;
  }

  // Sums the gates from `gate` on, out of one recurrent product and `fed`, which may be null.
  void sum(const Share& share, size_t gate, const float* source, size_t stride,
           const float* fed) const {
    const size_t at = gate * size_;
    const Epilogue addends{bias(share.call, share.direction, sums_ + at), fed ? fed + at : nullptr};
    Product(directions_[share.direction].recurrent[gate == 0 ? 0 : 1].columns, share.count,
            share.threads)
        .run(source, stride, {share.sums + at, sums_, addends}, share.scratch);
  }

  // Leaves the update gate first in each row of sums, and the candidate's sum last.
  void sum_gru_candidate(const Share& share, const float* hidden, const float* fed) const {
    const Gates& gates = directions_[share.direction].gates;
    if (options_.linear_before_reset) sum(share, 2, hidden, size_, nullptr);
    for (size_t i = 0; i < share.count; ++i) {
      float* sums = share.sums + i * sums_;
      gates.activate(0, sums, 2);
      if (options_.linear_before_reset) {
        gates.times(sums + size_, sums + 2 * size_, sums + 2 * size_, size_);
        gates.add(sums + 2 * size_, fed + i * sums_ + 2 * size_);
      } else {
        gates.times(sums + size_, hidden + i * size_, sums + size_, size_);
      }
    }
    if (!options_.linear_before_reset) sum(share, 2, share.sums + size_, sums_, fed);
  }

  // The share's rows of the output that holds a state, set to the state's first value.
  float* start_state(const Share& share, size_t input, size_t output) const {
    const Call& call = share.call;
    const size_t at = (share.direction * call.inputs[X].dim(1) + share.first) * size_;
    float* state = call.outputs[output].as<float>() + at;
    for (size_t i = 0; i < share.count; ++i) {
      call.inputs[input].present&& ops::sequence_length(call, share.first + i) > 0
          ? std::copy_n(call.inputs[input].as<float>() + at + i * size_, size_, state + i * size_)
          : std::fill_n(state + i * size_, size_, 0.0F);
    }
    return state;
  }

  void run_share(const Share& share, const float* all_fed) const {
    const Call& call = share.call;
    const Gates& gates = directions_[share.direction].gates;
    const size_t steps = call.inputs[X].dim(0);
    const size_t batch = call.inputs[X].dim(1);
    const bool lstm = options_.gates == 4;
    float* hiddens = start_state(share, Hidden, 1);
    float* cells = lstm ? start_state(share, Cell, 2) : nullptr;
    const float* peepholes = lstm && call.inputs[Peepholes].present
                                 ? call.inputs[Peepholes].as<float>() + share.direction * 3 * size_
                                 : nullptr;
    for (size_t step = 0; step < steps; ++step) {
      const size_t time = options_.is_reversed(share.direction) ? steps - 1 - step : step;
      const float* fed = all_fed + time * batch * sums_;
      sum(share, 0, hiddens, size_, fed);
      if (options_.gates == 3) sum_gru_candidate(share, hiddens, fed);
      float* out = call.outputs[0].as<float>() +
                   ((time * directions_.size() + share.direction) * batch + share.first) * size_;
      for (size_t i = 0; i < share.count; ++i, out += size_) {
        float* sums = share.sums + i * sums_;
        float* hidden = hiddens + i * size_;
        if (time >= ops::sequence_length(call, share.first + i)) {
          std::fill_n(out, size_, 0.0F);
          continue;
        }
        if (lstm) {
          gates.finish_lstm(sums, peepholes, cells + i * size_, hidden);
        } else if (options_.gates == 3) {
          gates.activate(1, sums + 2 * size_);
          gates.blend(hidden, sums + 2 * size_, sums);
        } else {
          gates.activate(0, sums);
          std::copy_n(sums, size_, hidden);
        }
        std::copy_n(hidden, size_, out);
      }
    }
  }

  ops::Recurrence options_;
  size_t size_;
  size_t sums_;
  std::vector<Direction> directions_;
};

bool accepts_recurrent(const Node& node, const Context& context) {
  if (!node.is("LSTM") && !node.is("GRU") && !node.is("RNN")) return false;
  if (!node.input(Weight)->constant || !node.input(Recurrent)->constant ||
      node.input(Recurrent)->shape[2] == 0)
    return false;
  return std::ranges::all_of(
      ops::Recurrence(node.op->name, node.attributes).activations,
      [&](const ops::Activation& function) { return context.set.rows->unary(function.name); });
}

Kernel compile_recurrent(const Node& node, const Context& context) {
  const auto kernel = std::make_shared<const RecurrentKernel>(node, context);
  return {.name = fmt::format("recurrent, {}", context.set.name),
          .run = [kernel](const Call& call) { kernel->run(call); },
          .scratch = [kernel](const Call& call) { return kernel->scratch_bytes(call); },
          .packed_inputs = {Weight, Recurrent}};
}

}  // namespace

std::vector<Lowering> recurrent_lowerings() { return {{accepts_recurrent, compile_recurrent}}; }

}  // namespace tercel::cpu
