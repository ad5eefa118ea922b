// Operators that move elements to places that the shapes and attributes decide.
#include <algorithm>

#include "ops/contents.h"
#include "ops/family.h"
#include "ops/padding.h"

namespace tercel::ops {
namespace {

// A stride times a step of this size cannot overflow.
constexpr int64_t kMaxStep = 1 << 22;

Integers transposed_offsets(std::span<const int64_t> shape, const Integers& order) {
  const Integers strides = strides_of(shape);
  Integers sizes;
  Integers steps;
  for (const int64_t axis : order) {
    sizes.push_back(shape[axis]);
    steps.push_back(strides[axis]);
  }
  return offsets_of(sizes, steps);
}

void infer_transpose(Inference& node) {
  const Value& x = node.input(0);
  const Integers& order = node.attributes().integers("order");
  require_one_per_axis(node, "order", order.size());
  require_distinct_axes(order, x.rank());
  Dims shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  std::optional<Dims> contents;
  if (const auto sizes = small_shape(x.shape); sizes && x.contents)
    contents = pick(*x.contents, transposed_offsets(*sizes, order));
  node.output(x.type, shape, contents);
}

void transpose(const Call& call) {
  const Operand& x = call.inputs[0];
  copy_elements(x, transposed_offsets(x.shape, call.attributes.integers("order")), call.outputs[0]);
}

Integers sliced_offsets(std::span<const int64_t> shape, const Integers& starts,
                        std::span<const int64_t> sizes, const Integers& steps) {
  if (element_count(sizes) == 0) return {};
  Integers strides = strides_of(shape);
  int64_t first = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    first += starts[i] * strides[i];
    strides[i] *= steps[i];
  }
  return offsets_of(sizes, strides, first);
}

void infer_slice(Inference& node) {
  const Value& x = node.input(0);
  const Dims& starts = node.attributes().dims("starts");
  const Dims& sizes = node.attributes().dims("sizes");
  const Integers& steps = node.attributes().integers("steps");
  require_one_per_axis(node, "starts", starts.size());
  require_one_per_axis(node, "sizes", sizes.size());
  require_one_per_axis(node, "steps", steps.size());
  for (size_t i = 0; i < x.rank(); ++i) {
    if (steps[i] == 0 || steps[i] > kMaxStep || steps[i] < -kMaxStep) {
      fail(ErrorCode::InvalidArgument, "a step must be from 1 to 2^22 either way, got {}",
           steps[i]);
    }
    if (starts[i] == 0 && steps[i] == 1 && sizes[i] == x.shape[i]) continue;
    // An empty slice reads nothing, wherever it starts.
    const Dim reads = steps[i] == 1 ? 1 : min(sizes[i], 1);
    const Dim last = starts[i] + (sizes[i] - 1) * steps[i];
    node.require_at_most(reads * (steps[i] > 0 ? starts[i] : last) * -1, 0,
                         "the distance by which the slice starts before the input");
    node.require_at_most(reads * ((steps[i] > 0 ? last : starts[i]) + 1), x.shape[i],
                         "the end of the slice");
  }
  std::optional<Dims> contents;
  const auto from = small_shape(x.shape);
  const auto to = small_shape(sizes);
  if (const auto firsts = constants_of(starts); x.contents && from && to && firsts)
    contents = pick(*x.contents, sliced_offsets(*from, *firsts, *to, steps));
  node.output(x.type, sizes, contents);
}

void slice(const Call& call) {
  Integers starts;
  for (const Dim& start : call.attributes.dims("starts"))
    starts.push_back(start.evaluate(call.symbols));
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  copy_elements(x, sliced_offsets(x.shape, starts, y.shape, call.attributes.integers("steps")), y);
}

std::optional<Dims> joined_contents(const Inference& node, const Dims& shape, size_t axis) {
  const auto sizes = small_shape(shape);
  if (!sizes || element_count(*sizes) == 0) return std::nullopt;
  const size_t outer = AxisSplit(*sizes, axis).outer;
  Dims joined;
  for (size_t row = 0; row < outer; ++row) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      const std::optional<Dims>& part = node.input(i).contents;
      if (!part) return std::nullopt;
      const size_t width = part->size() / outer;
      joined.insert(joined.end(), part->begin() + row * width, part->begin() + (row + 1) * width);
    }
  }
  return joined;
}

void infer_concat(Inference& node) {
  node.require_same_type(0);
  Dims shape = node.input(0).shape;
  const size_t axis = resolve_axis(node.attributes().integer("axis"), shape.size());
  for (size_t i = 1; i < node.input_count(); ++i) {
    node.require_rank(i, shape.size(), shape.size());
    const Dims& part = node.input(i).shape;
    shape[axis] = shape[axis] + part[axis];
    for (size_t j = 0; j < shape.size(); ++j) {
      if (j == axis || part[j] == shape[j]) continue;
      node.require_equal(part[j], shape[j], fmt::format("dimension {} of input {}", j, i));
      if (part[j].complexity() < shape[j].complexity()) shape[j] = part[j];
    }
  }
  node.output(node.input(0).type, shape, joined_contents(node, shape, axis));
}

void concat(const Call& call) {
  const Operand& output = call.outputs[0];
  const size_t outer = AxisSplit(output.shape, call.attributes.integer("axis")).outer;
  auto* out = output.as<std::byte>();
  for (size_t row = 0; row < outer; ++row) {
    for (const Operand& part : call.inputs) {
      const size_t bytes = part.size / outer * size_of(part.type);
      out = std::copy_n(part.as<std::byte>() + row * bytes, bytes, out);
    }
  }
}

void infer_expand(Inference& node) {
  const Dims& shape = node.attributes().dims("shape");
  node.require_broadcasts_to(0, shape);
  const ElementType type = node.input(0).type;
  node.output(type, shape, map_contents(node, type, shape, [](const Dims& x) { return x[0]; }));
}

void expand(const Call& call) {
  const Operand& x = call.inputs[0];
  copy_elements(x, broadcast_offsets(x.shape, call.outputs[0].shape), call.outputs[0]);
}

void infer_pad(Inference& node) {
  const Dims& before = node.attributes().dims("before");
  const Dims& after = node.attributes().dims("after");
  require_one_per_axis(node, "before", before.size());
  require_one_per_axis(node, "after", after.size());
  const PadMode mode = pad_mode(node.attributes());
  Dims shape = node.input(0).shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    for (const Dim& pad : {before[i], after[i]})
      node.require_at_most(pad * -1, 0, "the negative of a pad");
    if (mode != PadMode::Constant && before[i] + after[i] != 0) {
      node.require_at_most(min(before[i] + after[i], 1), shape[i],
                           "on an empty axis, the padding copied from it");
    }
    shape[i] = shape[i] + before[i] + after[i];
  }
  node.output(node.input(0).type, shape);
}

void pad(const Call& call) {
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  const PadMode mode = pad_mode(call.attributes);
  std::vector<Integers> sources(x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = call.attributes.dims("before")[axis].evaluate(call.symbols);
    for (int64_t i = 0; i < y.shape[axis]; ++i)
      sources[axis].push_back(pad_source(i - before, x.shape[axis], mode));
  }
  write(y, std::vector(y.size, call.attributes.number("value")));
  copy_elements(x, offsets_at(x.shape, sources), y);
}

}  // namespace

PadMode pad_mode(const Attributes& attributes) {
  return static_cast<PadMode>(choice(attributes, "mode", {"constant", "reflect", "edge", "wrap"}));
}

int64_t pad_source(int64_t position, int64_t length, PadMode mode) {
  if (position >= 0 && position < length) return position;
  if (mode == PadMode::Constant) return -1;
  if (mode == PadMode::Edge || length == 1) return position < 0 ? 0 : length - 1;
  const int64_t period = mode == PadMode::Wrap ? length : 2 * length - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < length ? phase : period - phase;
}

std::vector<Operator> movement_family() {
  return {
      // Axis i of the output is axis order[i] of x.
      {.name = "Transpose",
       .inputs = {"x"},
       .attributes = {{"order", Integers()}},
       .infer = infer_transpose,
       .reference = transpose,
       .copies_bytes = true},
      // Along each axis, the elements at start, start + step and so on.
      {.name = "Slice",
       .inputs = {"x"},
       .attributes = {{"starts", Dims()}, {"sizes", Dims()}, {"steps", Integers()}},
       .infer = infer_slice,
       .reference = slice,
       .copies_bytes = true},
      {.name = "Concat",
       .inputs = {"inputs*"},
       .attributes = {{"axis", 0}},
       .infer = infer_concat,
       .reference = concat},
      {.name = "Expand",
       .inputs = {"x"},
       .attributes = {{"shape", Dims()}},
       .infer = infer_expand,
       .reference = expand},
      // NumPy's pad. A pad is not negative, and may be longer than its axis.
      {.name = "Pad",
       .inputs = {"x"},
       .attributes = {{"before", Dims()}, {"after", Dims()}, {"mode", "constant"}, {"value", 0.0}},
       .infer = infer_pad,
       .reference = pad},
  };
}

}  // namespace tercel::ops
