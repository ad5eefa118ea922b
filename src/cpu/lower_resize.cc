// Resize, one axis after another. Two neighbouring axes share a pass: each row of the output is
// first blended from rows of the input into a buffer, and then resampled along its length.
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/kernels/copy.h"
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

// Where a pass writes: pixels of `channels` floats, of which its own begin at `first`.
struct Target {
  float* data;
  size_t channels;
  size_t first = 0;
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

  // `written` is told of each run of pixels while they are in the cache.
  void run(const ResampleKernels& kernels, const float* in, Target out, size_t threads,
           float* buffers, FunctionRef<void(size_t first, size_t count)> written) const {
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
          kernels.rows(down.taps, source, in_row(), y, 1, buffer, 0);
          source = buffer;
        }
        const size_t pixel = row * along.output + parts.first(part);
        float* target = out.data + pixel * out.channels + out.first;
        narrow ? kernels.narrow_rows(*narrow, source, target)
               : kernels.rows(along.taps, source, channels, parts.first(part), parts.size_of(part),
                              target, out.channels);
        written(pixel, parts.size_of(part));
      }
    };
    for_runs(threads, outer * down.output * parts.count(), parts.size_of(0) * channels, resample);
  }
};

// The passes for one pair of shapes.
struct Plan {
  Plan(const Call& call, size_t place, size_t lanes)
      : from(call.inputs[place].shape.begin(), call.inputs[place].shape.end()),
        to(call.outputs[0].shape.begin(), call.outputs[0].shape.end()) {
    // The last pass of a result that joins others must go pixel by pixel.
    const bool joins = call.inputs.size() > 1;
    std::vector<Axis> axes;
    for (size_t i = 0; i + joins < from.size(); ++i) {
      ops::ResizeAxis axis(call.attributes, i, from[i], to[i]);
      if (axis.identity && (i + joins + 1 < from.size() || (!joins && !axes.empty()))) continue;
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
      if (!joins && pass.channels < kNarrow && pass.in_row() <= INT32_MAX)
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
  ResizeKernel(const InstructionSet& set, size_t place) : set_(set), place_(place) {}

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
    const float* in = call.inputs[place_].as<float>();
    for (const Pass& pass : plan->passes) {
      const bool last = &pass == &plan->passes.back();
      const bool joins = last && call.inputs.size() > 1;
      Target target{last ? call.outputs[0].as<float>() : between,
                    joins ? call.outputs[0].dim(-1) : pass.channels};
      for (size_t i = 0; joins && i < place_; ++i) target.first += call.inputs[i].dim(-1);
      pass.run(*set_.resample, in, target, call.threads, buffers, [&](size_t first, size_t count) {
        if (joins) join(call, first, count);
      });
      in = between;
      std::swap(between, other);
    }
  }

 private:
  // Enough for several runners that each keep to a size of their own.
  static constexpr size_t kPlansKept = 8;

  // Copies some pixels of the inputs that are not resized to their places in the output.
  void join(const Call& call, size_t first, size_t count) const {
    const ptrdiff_t stride = call.outputs[0].dim(-1) * sizeof(float);
    std::byte* to = call.outputs[0].as<std::byte>() + first * stride;
    for (const Operand& part : call.inputs) {
      const ptrdiff_t bytes = part.dim(-1) * sizeof(float);
      if (&part != &call.inputs[place_] && bytes > 0) {
        set_.copy({part.as<std::byte>() + first * bytes,
                   to,
                   static_cast<size_t>(bytes),
                   {},
                   {count, {bytes, stride}}});
      }
      to += bytes;
    }
  }

  // Planning a run's memory makes the plan, so the run itself only finds it.
  std::shared_ptr<const Plan> plan_for(const Call& call) {
    const std::scoped_lock lock(mutex_);
    for (const auto& plan : plans_) {
      if (plan && std::ranges::equal(plan->from, call.inputs[place_].shape) &&
          std::ranges::equal(plan->to, call.outputs[0].shape))
        return plan;
    }
    return plans_[made_++ % kPlansKept] =
               std::make_shared<const Plan>(call, place_, set_.resample->lanes);
  }

  const InstructionSet& set_;
  // The input that is resized.
  size_t place_;
  std::mutex mutex_;
  std::array<std::shared_ptr<const Plan>, kPlansKept> plans_;
  size_t made_ = 0;
};

size_t place_of(const Node& node) {
  return node.is("Resize") ? 0 : node.attributes.integer("place");
}

bool accepts_resize(const Node& node, const Context&) {
  if (!node.is("ResizeConcat")) return node.is("Resize") && node.input(0)->rank() > 0;
  const Dims& shape = node.input(place_of(node))->shape;
  const int64_t channels = shape.back().constant().value_or(0);
  return shape.size() > 1 && channels >= static_cast<int64_t>(kNarrow) &&
         node.attributes.dims("shape").back() == channels &&
         ops::ResizeAxis(node.attributes, shape.size() - 1, channels, channels).identity;
}

Kernel compile_resize(const Node& node, const Context& context) {
  const auto kernel = std::make_shared<ResizeKernel>(context.set, place_of(node));
  return {fmt::format("resample, {}", context.set.name),
          [kernel](const Call& call) { kernel->run(call); },
          [kernel](const Call& call) { return kernel->scratch_bytes(call); }};
}

}  // namespace

std::vector<Lowering> resize_lowerings() { return {{accepts_resize, compile_resize}}; }

}  // namespace tercel::cpu
