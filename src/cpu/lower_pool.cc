// Pool, one axis after another: a window's maximum and its average both separate that way. The last
// two axes meet in a stretch of one row, which stays in the cache.
#include "base/error.h"
#include "base/memory.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/loops.h"
#include "cpu/lowering.h"
#include "ops/window.h"

namespace tercel::cpu {
namespace {

using ops::WindowAxis;

constexpr size_t kMaxAxes = 3;
constexpr size_t kStretchFloats = 4096;

// The number of output `o`'s taps that lie before `position`.
int64_t taps_before(const WindowAxis& axis, int64_t o, int64_t position) {
  const int64_t distance = position - axis.position(o, 0);
  return distance <= 0 ? 0 : std::min<int64_t>(axis.kernel, divide_up(distance, axis.dilation));
}

struct Geometry {
  Geometry(const ops::Window& window, const Call& call)
      : images(call.inputs[0].dim(0)), channels(call.inputs[0].dim(-1)) {
    const size_t rank = window.kernel.size();
    if (rank > 2) depth = window.axis(call, rank - 3);
    if (rank > 1) height = window.axis(call, rank - 2);
    width = window.axis(call, rank - 1);
    // A stretch is longer than a window, so that little is done twice where two overlap.
    const size_t reach = (width.kernel - 1) * width.dilation + 1;
    const size_t span = std::max(kStretchFloats / std::max<size_t>(channels, 1), 4 * reach);
    stretches = {static_cast<size_t>(width.output), divide_up(span, width.stride)};
    if (rank > 1)
      seat_floats = round_up(std::min<size_t>(width.input, span + reach) * channels,
                             kAlignment / sizeof(float));
    if (rank > 2) plane_floats = images * depth.output * height.input * width.input * channels;
  }

  size_t images;
  size_t channels;
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
  Blocks stretches{};
  size_t seat_floats = 0;
  // The result of pooling along the depth.
  size_t plane_floats = 0;
};

// Rows of `width` floats, `pitch` apart, of which `data` is the one at `origin` on its axis.
struct Rows {
  const float* data;
  int64_t origin;
  size_t pitch;
  size_t width;
};

struct PoolKernel {
  ops::Window window;
  FoldKernel fold;
  bool average;
  bool count_pads;

  // Writes the outputs from `first` up to `last` along one axis.
  void slide(const WindowAxis& axis, const Rows& in, int64_t first, int64_t last,
             float* out) const {
    for (int64_t o = first; o < last;) {
      const int64_t begin = taps_before(axis, o, 0);
      const int64_t taps = taps_before(axis, o, axis.input) - begin;
      const int64_t counted = count_pads ? taps_before(axis, o, axis.input + axis.after) : taps;
      // All the windows that lie wholly inside go at once.
      const int64_t room = axis.input - 1 - axis.position(o, axis.kernel - 1);
      const size_t count = taps < axis.kernel ? 1 : std::min(last - o, room / axis.stride + 1);
      const bool joined = axis.stride * in.pitch == in.width;
      fold({.in = in.data + (taps > 0 ? axis.position(o, begin) - in.origin : 0) * in.pitch,
            .out = out + (o - first) * in.width,
            .length = static_cast<size_t>(taps),
            .stride = axis.dilation * in.pitch,
            .width = joined ? count * in.width : in.width,
            .repeats = joined ? 1 : count,
            .repeat_stride = axis.stride * in.pitch,
            .scale = average && counted > 0 ? 1.0F / counted : 1});
      o += count;
    }
  }

  void pool_stretch(const Geometry& g, const float* plane, int64_t y, size_t stretch, float* buffer,
                    float* row) const {
    const int64_t first = g.stretches.first(stretch);
    const int64_t last = first + g.stretches.size_of(stretch);
    Rows pixels{plane, 0, g.channels, g.channels};
    if (window.kernel.size() > 1) {
      const int64_t begin = std::clamp<int64_t>(g.width.position(first, 0), 0, g.width.input);
      const int64_t end =
          std::clamp(g.width.position(last - 1, g.width.kernel - 1) + 1, begin, g.width.input);
      slide(g.height,
            {plane + begin * g.channels, 0, g.width.input * g.channels, (end - begin) * g.channels},
            y, y + 1, buffer);
      pixels = {buffer, begin, g.channels, g.channels};
    }
    slide(g.width, pixels, first, last, row + first * g.channels);
  }

  void operator()(const Call& call) const {
    const Geometry g(window, call);
    const size_t plane = g.height.input * g.width.input * g.channels;
    const size_t planes = g.images * g.depth.output;
    const float* in = call.inputs[0].as<float>();
    auto* scratch = reinterpret_cast<float*>(call.scratch);
    if (window.kernel.size() > 2) {
      float* pooled = scratch + call.threads * g.seat_floats;
      for_runs(call.threads, planes, plane, [&](size_t first, size_t count, size_t) {
        for (size_t i = first; i < first + count; ++i) {
          const int64_t z = i % g.depth.output;
          slide(g.depth, {in + i / g.depth.output * g.depth.input * plane, 0, plane, plane}, z,
                z + 1, pooled + i * plane);
        }
      });
      in = pooled;
    }
    const size_t stretches = g.stretches.count();
    const size_t work = g.stretches.size_of(0) * g.width.stride * g.height.kernel * g.channels;
    for_runs(call.threads, planes * g.height.output * stretches, work,
             [&](size_t first, size_t count, size_t seat) {
               for (size_t item = first; item < first + count; ++item) {
                 const size_t row = item / stretches;
                 pool_stretch(g, in + row / g.height.output * plane, row % g.height.output,
                              item % stretches, scratch + seat * g.seat_floats,
                              call.outputs[0].as<float>() + row * g.width.output * g.channels);
               }
             });
  }
};

bool accepts_pool(const Node& node, const Context&) {
  return node.is("Pool") && node.attributes.integers("kernel").size() <= kMaxAxes;
}

Kernel compile_pool(const Node& node, const Context& context) {
  const bool average = node.attributes.text("function") == "average";
  const PoolKernel kernel{ops::Window(node.attributes, node.attributes.integers("kernel")),
                          context.set.folds->columns(average ? Fold::Sum : Fold::Max), average,
                          node.attributes.flag("count_pads")};
  return {fmt::format("pool, {}", context.set.name), kernel,
          [window = kernel.window](const Call& call) {
            const Geometry geometry(window, call);
            return (call.threads * geometry.seat_floats + geometry.plane_floats) * sizeof(float);
          }};
}

}  // namespace

std::vector<Lowering> pool_lowerings() { return {{accepts_pool, compile_pool}}; }

}  // namespace tercel::cpu
