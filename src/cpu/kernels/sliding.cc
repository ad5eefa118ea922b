#include "cpu/kernels/sliding.h"

#include <algorithm>
#include <cstring>

#include "base/memory.h"
#include "base/shape.h"
#include "base/thread_pool.h"

namespace tercel::cpu {
namespace {

using Axis = Sliding::Axis;

// Fewer multiply-adds than this cost more to hand to another thread than to do.
constexpr size_t kTaskWork = 1 << 15;

// A line of output pixels along the last axis.
struct Line {
  Line(const Sliding& sliding, size_t index)
      : y(static_cast<int64_t>(index % sliding.axes[1].output)),
        z(static_cast<int64_t>(index / sliding.axes[1].output % sliding.axes[0].output)),
        image(static_cast<int64_t>(index / sliding.axes[1].output / sliding.axes[0].output)) {}

  int64_t y;
  int64_t z;
  int64_t image;
};

constexpr int64_t kNowhere = INT64_MAX;

// The input position, perhaps in the padding, that tap `k` joins to output `o`.
int64_t source_of(const Axis& axis, bool transposed, int64_t o, int64_t k) {
  if (!transposed) return o * axis.stride + k * axis.dilation - axis.before;
  const int64_t scaled = o + axis.before - k * axis.dilation;
  return scaled % axis.stride == 0 ? scaled / axis.stride : kNowhere;
}

// Calls `visit(first tap, first input pixel)` for each line of the window. The pixel is -1 for a
// line in the padding.
template <class Visit>
void for_window_lines(const Sliding& sliding, bool transposed, const Line& line,
                      const Visit& visit) {
  const auto& [depth, height, width] = sliding.axes;
  for (int64_t i = 0; i < depth.kernel; ++i) {
    const int64_t z = source_of(depth, transposed, line.z, i);
    for (int64_t j = 0; j < height.kernel; ++j) {
      const int64_t y = source_of(height, transposed, line.y, j);
      const bool inside = z >= 0 && z < depth.input && y >= 0 && y < height.input;
      visit((i * height.kernel + j) * width.kernel,
            inside ? ((line.image * depth.input + z) * height.input + y) * width.input : -1);
    }
  }
}

// A call of memcpy would cost more than the few floats of a first layer's patch.
void copy_floats(const float* from, size_t count, float* to) {
  if (count < 4 || count > 32) return void(std::memcpy(to, from, count * sizeof(float)));
  for (size_t i = 0; i + 4 < count; i += 4) {
    std::memcpy(to + i, from + i, 4 * sizeof(float));
    asm volatile("");  // Keeps the compiler from turning the loop back into that call.
  }
  std::memcpy(to + count - 4, from + count - 4, 4 * sizeof(float));
}

size_t seat_bytes(const Sliding& sliding) {
  return round_up(sliding.taps() * sizeof(Tap), kAlignment);
}

}  // namespace

void gather_patches(const Sliding& sliding, const float* input, size_t channels,
                    size_t pixel_stride, size_t first, size_t count, float* rows,
                    size_t row_stride) {
  const Axis width = sliding.axes[2];
  const bool contiguous = width.dilation == 1 && channels == pixel_stride;
  while (count > 0) {
    const auto begin = static_cast<int64_t>(first % width.output);
    const int64_t end = std::min(width.output, begin + static_cast<int64_t>(count));
    for_window_lines(
        sliding, false, Line(sliding, first / width.output), [&](int64_t tap, int64_t pixel) {
          float* to = rows + tap * channels;
          for (int64_t o = begin; o < end; ++o, to += row_stride) {
            const int64_t left = o * width.stride - width.before;
            if (contiguous && pixel >= 0 && left >= 0 && left + width.kernel <= width.input) {
              copy_floats(input + (pixel + left) * channels, width.kernel * channels, to);
              continue;
            }
            for (int64_t k = 0; k < width.kernel; ++k) {
              if (const int64_t x = left + k * width.dilation;
                  pixel >= 0 && x >= 0 && x < width.input) {
                copy_floats(input + (pixel + x) * pixel_stride, channels, to + k * channels);
              } else {
                std::fill_n(to + k * channels, channels, 0.0F);
              }
            }
          }
        });
    first += end - begin;
    count -= end - begin;
    rows += (end - begin) * row_stride;
  }
}

size_t ChannelSums::scratch_bytes(const Sliding& sliding, size_t threads) {
  return threads * seat_bytes(sliding);
}

void ChannelSums::run(const ConvolutionKernels& kernels, const Sliding& sliding,
                      const ProductOutput& output, size_t threads, std::byte* scratch) const {
  const Axis& width = sliding.axes[2];
  // The outputs of a transposed convolution that have the same taps lie a stride apart.
  const int64_t out_step = transposed ? width.stride : 1;
  const int64_t input_step = transposed ? 1 : width.stride;

  // The pixels from `o` on whose taps are inside and outside the input alike. Returns how many.
  const auto sum_run = [&](size_t index, int64_t o, int64_t end, Tap* taps) {
    int64_t pixels = (end - o + out_step - 1) / out_step;
    for (int64_t k = 0; k < width.kernel; ++k) {
      const int64_t x = source_of(width, transposed, o, k);
      if (x < width.input)
        pixels = std::min(pixels, ((x < 0 ? 0 : width.input) - x + input_step - 1) / input_step);
    }
    Tap* next = taps;
    for_window_lines(sliding, transposed, Line(sliding, index), [&](int64_t tap, int64_t pixel) {
      for (int64_t k = 0; pixel >= 0 && k < width.kernel; ++k) {
        const int64_t x = source_of(width, transposed, o, k);
        if (x < 0 || x >= width.input) continue;
        *next++ = {input + (pixel + x) * pixel_stride + (tap + k) * tap_stride,
                   weights + (tap + k) * channels};
      }
    });
    const ProductOutput place = output.from(index * width.output + o, 0);
    kernels.sum_taps({{taps, next},
                      static_cast<size_t>(pixels),
                      channels,
                      input_step * pixel_stride,
                      out_step * output.stride,
                      place.data,
                      place.epilogue});
    return pixels;
  };

  // A task is several short lines, or a piece of a long one.
  const size_t lines = sliding.output_pixels() / width.output;
  const size_t task_pixels = std::max<size_t>(256, kTaskWork / (sliding.taps() * channels));
  const size_t pieces = std::max<size_t>(1, width.output / task_pixels);
  const size_t task_lines = divide_up(kTaskWork, width.output * sliding.taps() * channels);
  parallel_for(threads, divide_up(lines, task_lines) * pieces, [&](size_t task, size_t seat) {
    auto* taps = reinterpret_cast<Tap*>(scratch + seat * seat_bytes(sliding));
    const auto begin = static_cast<int64_t>(width.output * (task % pieces) / pieces);
    const auto end = static_cast<int64_t>(width.output * (task % pieces + 1) / pieces);
    const size_t first_line = task / pieces * task_lines;
    for (size_t line = first_line; line < std::min(lines, first_line + task_lines); ++line) {
      for (int64_t phase = begin; phase < std::min(end, begin + out_step); ++phase) {
        for (int64_t o = phase; o < end;) o += sum_run(line, o, end, taps) * out_step;
      }
    }
  });
}

}  // namespace tercel::cpu
