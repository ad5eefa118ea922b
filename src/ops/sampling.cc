// Operators that read an image, [batch, channels, spatial...], at points that another tensor gives.
#include <algorithm>

#include "ops/family.h"
#include "ops/indexing.h"
#include "ops/resize.h"

namespace tercel::ops {
namespace {

// A region can be far larger than its image, and its samples would then take forever.
constexpr double kMaxSamples = 4096;

struct Tap {
  int64_t pixel;
  double weight;
};
using Taps = std::vector<Tap>;

// The taps of earlier axes, combined with those along one more, of `length`.
Taps crossed(const Taps& earlier, const Taps& along, int64_t length) {
  Taps taps;
  for (const Tap& a : earlier) {
    for (const Tap& b : along) taps.push_back({a.pixel * length + b.pixel, a.weight * b.weight});
  }
  return taps;
}

double weighted_sum(const Taps& taps, const double* plane) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * plane[tap.pixel];
  return sum;
}

struct Sampler {
  enum class Mode : uint8_t { Linear, Nearest, Cubic };
  enum class Outside : uint8_t { Zeros, Border, Reflection };

  static Sampler of(const Attributes& attributes) {
    return {static_cast<Mode>(choice(attributes, "mode", {"linear", "nearest", "cubic"})),
            static_cast<Outside>(choice(attributes, "outside", {"zeros", "border", "reflection"})),
            attributes.flag("corners")};
  }

  double reflected(double index, double length) const {
    const double edge = corners ? 0 : 0.5;
    const double span = length - 1 + 2 * edge;
    return span == 0 ? 0 : std::abs(std::remainder(index + edge, 2 * span)) - edge;
  }

  Taps taps(double position, int64_t length) const {
    const int reach = mode == Mode::Cubic ? 2 : 1;
    // An infinite position would have no fraction.
    position = std::clamp(position, -0x1p50, 0x1p50);
    if (mode == Mode::Nearest) position = std::nearbyint(position);
    Taps result;
    for (int k = 1 - reach; k <= (mode == Mode::Nearest ? 0 : reach); ++k) {
      double index = std::floor(position) + k;
      const double distance = std::abs(index - position);
      if (outside == Outside::Border) index = std::min<double>(std::max(index, 0.0), length - 1);
      if (outside == Outside::Reflection) index = reflected(index, length);
      if (std::isnan(index) || index < 0 || index >= length) continue;
      result.push_back({static_cast<int64_t>(index),
                        mode == Mode::Cubic ? cubic_weight(distance, -0.75) : 1 - distance});
    }
    return result;
  }

  Mode mode;
  Outside outside;
  bool corners = false;
};

void infer_sample(Inference& node) {
  Sampler::of(node.attributes());
  node.require_rank(0, 3, kMaxRank);
  node.require_floating(1);
  node.require_rank(1, 3, 3);
  const Value& x = node.input(0);
  const Dim& points = node.input(1).shape[1];
  node.require_shape(1, {x.shape[0], points, std::ssize(x.shape) - 2});
  node.output(x.type, {x.shape[0], x.shape[1], points});
}

void sample(const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const Sampler sampler = Sampler::of(call.attributes);
  const Numbers x = read(input);
  const Numbers coordinates = read(call.inputs[1]);
  const auto image = input.shape.subspan(2);
  const size_t pixels = element_count(image);
  const size_t channels = output.dim(1);
  const size_t points = output.dim(2);
  Numbers y(output.size);
  for (size_t point = 0; point < output.dim(0) * points; ++point) {
    Taps taps{{0, 1}};
    for (size_t i = 0; i < image.size(); ++i)
      taps = crossed(taps, sampler.taps(coordinates[point * image.size() + i], image[i]), image[i]);
    for (size_t c = 0; c < channels; ++c) {
      const size_t plane = point / points * channels + c;
      y[plane * points + point % points] = weighted_sum(taps, x.data() + plane * pixels);
    }
  }
  write(output, y);
}

void infer_roi_align(Inference& node) {
  node.require_floating(0);
  node.require_rank(0, 4, 4);
  node.require_integer(2);
  node.require_rank(2, 1, 1);
  const Dim& regions = node.input(2).shape[0];
  node.require_shape(1, {regions, 4});
  const Integers& bins = node.attributes().integers("bins");
  if (bins.size() != 2)
    fail(ErrorCode::InvalidArgument, "expected two bins, got {}", to_string(bins));
  node.output(node.input(0).type, {regions, node.input(0).shape[1], bins[0], bins[1]});
}

// For each bin along one axis of a region, the taps of each of its samples.
std::vector<std::vector<Taps>> bin_samples(const Attributes& attributes, double from, double to,
                                           size_t bins, int64_t length) {
  const bool centres = attributes.flag("centres");
  const double scale = attributes.number("scale");
  // The number of samples steps at whole sizes, so a size is rounded as float32 would.
  const float extent = static_cast<float>(to * scale) - static_cast<float>(from * scale);
  const double width = (centres ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
  const int64_t fixed = attributes.integer("samples");
  const double count = fixed > 0 ? fixed : std::ceil(width);
  if (count > kMaxSamples)
    fail(ErrorCode::InvalidArgument, "a bin may be {} samples wide, not {}", kMaxSamples, count);
  const Sampler sampler{Sampler::Mode::Linear, Sampler::Outside::Border};
  std::vector<std::vector<Taps>> samples(bins);
  for (size_t bin = 0; bin < bins; ++bin) {
    for (int i = 0; i < count; ++i) {
      const double position =
          from * scale - (centres ? 0.5 : 0) + (bin + (i + 0.5) / count) * width;
      const bool near = position >= -1 && position <= length;
      samples[bin].push_back(
          near ? sampler.taps(std::max(std::min<double>(position, length - 1), 0.0), length)
               : Taps());
    }
  }
  return samples;
}

// ONNX's maximum is that of the weighted neighbours, not of the interpolated samples.
double bin_value(const std::vector<Taps>& rows, const std::vector<Taps>& columns,
                 const double* plane, int64_t width, bool average) {
  if (rows.empty() || columns.empty()) return 0;
  double sum = 0;
  double largest = -INFINITY;
  for (const Taps& row : rows) {
    for (const Taps& column : columns) {
      if (row.empty() || column.empty()) largest = std::max(largest, 0.0);
      for (const Tap& a : row) {
        for (const Tap& b : column) {
          const double value = a.weight * b.weight * plane[a.pixel * width + b.pixel];
          sum += value;
          largest = std::max(largest, value);
        }
      }
    }
  }
  return average ? sum / rows.size() / columns.size() : largest;
}

void roi_align(const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const Numbers x = read(input);
  const Numbers corners = read(call.inputs[1]);
  const Integers images = read<int64_t>(call.inputs[2]);
  const bool average = call.attributes.flag("average");
  Numbers y;
  y.reserve(output.size);
  for (size_t region = 0; region < images.size(); ++region) {
    const double* box = &corners[region * 4];
    const size_t image = checked_index(images[region], input.dim(0), false);
    const auto rows = bin_samples(call.attributes, box[1], box[3], output.dim(2), input.dim(2));
    const auto columns = bin_samples(call.attributes, box[0], box[2], output.dim(3), input.dim(3));
    for (size_t c = 0; c < input.dim(1); ++c) {
      const double* plane = x.data() + (image * input.dim(1) + c) * input.dim(2) * input.dim(3);
      for (const auto& row : rows) {
        for (const auto& column : columns)
          y.push_back(bin_value(row, column, plane, input.dim(3), average));
      }
    }
  }
  write(output, y);
}

}  // namespace

std::vector<Operator> sampling_family() {
  return {
      // [batch, channels, count] from points [batch, count, spatial axes], in pixels. A reflection
      // is about the edge of the image or, with `corners`, about the centres of its last pixels.
      {.name = "Sample",
       .inputs = {"x", "points"},
       .attributes = {{"mode", "linear"}, {"outside", "zeros"}, {"corners", 0}},
       .infer = infer_sample,
       .reference = sample},
      // ONNX's, where `centres` is its "half_pixel".
      {.name = "RoiAlign",
       .inputs = {"x", "regions", "images"},
       .attributes = {{"bins", Integers{1, 1}},
                      {"scale", 1.0},
                      {"samples", 0},
                      {"average", 1},
                      {"centres", 1}},
       .infer = infer_roi_align,
       .reference = roi_align},
  };
}

}  // namespace tercel::ops
