// Resize, one axis after another. Two neighbouring axes share a pass: each row of the output is
// first blended from rows of the input into a buffer, and then resampled along its length.
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/resample.h"
#include "cpu/lowering.h"
#include "ops/resize.h"

namespace tercel::cpu {
namespace {

// Pixels of fewer channels than this share a vector.
constexpr size_t kNarrow = 8;
constexpr size_t kLineFloats = kAlignment / sizeof(float);

struct Axis {
  size_t index = 0;
  size_t input = 1;
  size_t output = 1;
  Taps taps{1, {0}, {1}};
};

// From [outer, down.input, along.input, channels] to the outputs' sizes.
struct Pass {
  size_t outer;
  Axis down;
  Axis along;
  size_t channels;
  std::optional<LaneTaps> narrow;

  size_t in_row() const { return along.input * channels; }
  size_t out_row() const { return along.output * channels; }
  size_t buffer_floats() const { return down.taps.count > 1 ? round_up(in_row(), kLineFloats) : 0; }

  void run(const ResampleKernels& kernels, const float* in, float* out, size_t threads,
           float* buffers) const {
    const Blocks parts{along.output, narrow || down.taps.count > 1
                                         ? along.output
                                         : divide_up(kTaskElements, channels)};
    const auto resample = [&](size_t first, size_t count, size_t seat) {
      for (size_t item = first; item < first + count; ++item) {
        const size_t row = item / parts.count();
        const size_t part = item % parts.count();
        const size_t y = row % down.output;
        const float* source = in + row / down.output * down.input * in_row();
        if (down.taps.count == 1) {
          source += down.taps.indices[y] * in_row();
        } else {
          float* buffer = buffers + seat * buffer_floats();
          kernels.rows(down.taps, source, in_row(), y, 1, buffer);
          source = buffer;
        }
        float* target = out + row * out_row() + parts.first(part) * channels;
        narrow ? kernels.narrow_rows(*narrow, source, target)
               : kernels.rows(along.taps, source, channels, parts.first(part), parts.size_of(part),
                              target);
      }
    };
    for_runs(threads, outer * down.output * parts.count(), parts.size_of(0) * channels, resample);
  }
};

// The passes for one pair of shapes.
struct Plan {
  Plan(const Call& call, size_t lanes)
      : from(call.inputs[0].shape.begin(), call.inputs[0].shape.end()),
        to(call.outputs[0].shape.begin(), call.outputs[0].shape.end()) {
    std::vector<Axis> axes;
    for (size_t i = 0; i < from.size(); ++i) {
      ops::ResizeAxis axis(call.attributes, i, from[i], to[i]);
      if (axis.identity && (i + 1 < from.size() || !axes.empty())) continue;
      axes.push_back(
          {i,
           static_cast<size_t>(from[i]),
           static_cast<size_t>(to[i]),
           {axis.taps, std::move(axis.indices), {axis.weights.begin(), axis.weights.end()}}});
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      Pass& pass = passes.emplace_back();
      pass.outer = element_count(std::span(to).first(axes[i].index));
      if (i + 1 < axes.size() && axes[i + 1].index == axes[i].index + 1)
        pass.down = std::move(axes[i++]);
      pass.channels = element_count(std::span(from).subspan(axes[i].index + 1));
      pass.along = std::move(axes[i]);
      if (pass.channels < kNarrow && pass.in_row() <= INT32_MAX)
        pass.narrow.emplace(pass.along.taps, pass.along.input, pass.channels, lanes);
      buffer_floats = std::max(buffer_floats, pass.buffer_floats());
      if (i + 1 == axes.size()) break;
      const auto made = static_cast<int64_t>(pass.outer * pass.down.output);
      const size_t size = element_count(std::array{made, static_cast<int64_t>(pass.out_row())});
      between_floats = std::max(between_floats, round_up(size, kLineFloats));
    }
  }

  Shape from;
  Shape to;
  std::vector<Pass> passes;
  size_t buffer_floats = 0;
  // The largest result that one pass hands to the next.
  size_t between_floats = 0;
};

class ResizeKernel {
 public:
  explicit ResizeKernel(const ResampleKernels& kernels) : kernels_(kernels) {}

  size_t scratch_bytes(const Call& call) {
    if (call.outputs[0].size == 0) return 0;
    const auto plan = plan_for(call);
    return (2 * plan->between_floats + call.threads * plan->buffer_floats) * sizeof(float);
  }

  void run(const Call& call) {
    const auto plan = plan_for(call);
    auto* between = reinterpret_cast<float*>(call.scratch);
    float* other = between + plan->between_floats;
    float* buffers = other + plan->between_floats;
    const float* in = call.inputs[0].as<float>();
    for (const Pass& pass : plan->passes) {
      pass.run(kernels_, in, &pass == &plan->passes.back() ? call.outputs[0].as<float>() : between,
               call.threads, buffers);
      in = between;
      std::swap(between, other);
    }
  }

 private:
  // Enough for several runners that each keep to a size of their own.
  static constexpr size_t kPlansKept = 8;

  // Planning a run's memory makes the plan, so the run itself only finds it.
  std::shared_ptr<const Plan> plan_for(const Call& call) {
    const std::scoped_lock lock(mutex_);
    for (const auto& plan : plans_) {
      if (plan && std::ranges::equal(plan->from, call.inputs[0].shape) &&
          std::ranges::equal(plan->to, call.outputs[0].shape))
        return plan;
    }
    return plans_[made_++ % kPlansKept] = std::make_shared<const Plan>(call, kernels_.lanes);
  }

  const ResampleKernels& kernels_;
  std::mutex mutex_;
  std::array<std::shared_ptr<const Plan>, kPlansKept> plans_;
  size_t made_ = 0;
};

bool accepts_resize(const Node& node, const Context&) {
  return node.is("Resize") && node.input(0)->rank() > 0;
}

Kernel compile_resize(const Node&, const Context& context) {
  const auto kernel = std::make_shared<ResizeKernel>(*context.set.resample);
  return {fmt::format("resample, {}", context.set.name),
          [kernel](const Call& call) { kernel->run(call); },
          [kernel](const Call& call) { return kernel->scratch_bytes(call); }};
}

}  // namespace

std::vector<Lowering> resize_lowerings() { return {{accepts_resize, compile_resize}}; }

}  // namespace tercel::cpu
