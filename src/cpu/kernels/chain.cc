#include "cpu/kernels/chain.h"

#include <algorithm>

namespace tercel::cpu {
namespace {

constexpr size_t kRunElements = 1024;

}  // namespace

Chain::Chain(CopyKernel copy, std::vector<Step> steps, std::vector<size_t> element_bytes)
    : copy_(copy),
      steps_(std::move(steps)),
      element_bytes_(std::move(element_bytes)),
      inputs_(element_bytes_.size() - steps_.size()) {
  std::vector<size_t> last_reader(element_bytes_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const size_t operand : steps_[i].operands) last_reader[operand] = inputs_ + i;
  }
  // A result takes the place of one that is no longer needed, to keep the runs in L1.
  const size_t buffer_bytes = kRunElements * std::ranges::max(element_bytes_);
  std::vector<size_t> holders;
  for (size_t value = 0; value + 1 < element_bytes_.size(); ++value) {
    const size_t buffer =
        std::ranges::find_if(
            holders, [&](size_t held) { return held >= inputs_ && last_reader[held] < value; }) -
        holders.begin();
    holders.resize(std::max(holders.size(), buffer + 1));
    holders[buffer] = value;
    offsets_.push_back(buffer * buffer_bytes);
  }
  seat_bytes_ = holders.size() * buffer_bytes;
}

size_t Chain::scratch_bytes(size_t threads) const { return threads * seat_bytes_; }

void Chain::run_steps(Values& values, std::byte* out, size_t count, std::byte* buffers) const {
  for (size_t value = inputs_; const Step& step : steps_) {
    StepOperands operands{};
    for (size_t i = 0; i < step.operands.size(); ++i) operands[i] = values[step.operands[i]];
    std::byte* result = value < offsets_.size() ? buffers + offsets_[value] : out;
    step.kernel(operands, result, count);
    values[value++] = result;
  }
}

void Chain::run(Loops<kMaxInputs> loops, const std::array<const std::byte*, kMaxInputs>& inputs,
                std::byte* out, size_t threads, std::byte* scratch) const {
  // A run is several whole rows, or a part of one.
  const auto columns = loops.take_innermost();
  const auto rows = loops.take_innermost();
  const size_t parts = divide_up(columns.size, kRunElements);
  const Blocks along{columns.size, round_up(divide_up(columns.size, parts), 64)};
  const Blocks down{rows.size, std::clamp<size_t>(kRunElements / columns.size, 1, rows.size)};
  const size_t row_runs = along.count();
  const size_t runs = down.count() * row_runs;
  // Tasks are twice the usual size, since each writes out its broadcast inputs again.
  const size_t elements = down.step * along.size_of(0) / 2;

  for_runs(threads, loops.turns() * runs, elements, [&](size_t first, size_t count, size_t seat) {
    struct Held {
      const std::byte* source;
      size_t count;
    };
    std::array<Held, kMaxInputs> held{};
    Values values;
    std::byte* buffers = scratch + seat * seat_bytes_;
    for (size_t run = first; run < first + count; ++run) {
      const size_t y = run % runs / row_runs;
      const size_t x = run % row_runs;
      const size_t height = down.size_of(y);
      const size_t width = along.size_of(x);
      const auto offsets = loops.offsets(run / runs);
      for (size_t i = 0; i < inputs_; ++i) {
        const ptrdiff_t bytes = element_bytes_[i];
        const ptrdiff_t row_bytes = width * bytes;
        const std::byte* source = inputs[i] + offsets[i] + down.first(y) * rows.strides[i] +
                                  along.first(x) * columns.strides[i];
        const bool dense =
            columns.strides[i] == bytes && (height == 1 || rows.strides[i] == row_bytes);
        values[i] = dense ? source : buffers + offsets_[i];
        if (dense || (held[i].source == source && held[i].count >= height * width)) continue;
        copy_({source,
               buffers + offsets_[i],
               element_bytes_[i],
               {height, {rows.strides[i], row_bytes}},
               {width, {columns.strides[i], bytes}}});
        held[i] = {source, height * width};
      }
      const size_t at = (run / runs * rows.size + down.first(y)) * columns.size + along.first(x);
      run_steps(values, out + at * element_bytes_.back(), height * width, buffers);
    }
  });
}

}  // namespace tercel::cpu
