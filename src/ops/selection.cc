// Operators that find elements by their values. For those whose number of results depends on the
// values, the shape rule searches as the reference does, once it is given constants.
#include "ops/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "base/thread_pool.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

constexpr uint64_t kNotANumber = UINT64_MAX;

// Integers that compare as the elements do, with NaN as the largest.
std::vector<uint64_t> sort_keys(const Operand& x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!is_floating(x.type)) {
    std::vector<uint64_t> keys = read<uint64_t>(x);
    for (uint64_t& key : keys) key ^= x.type == ElementType::UInt64 ? 0 : kSign;
    return keys;
  }
  std::vector<uint64_t> keys;
  keys.reserve(x.size);
  for (const double value : read(x)) {
    const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0 : value);
    keys.push_back(std::isnan(value) ? kNotANumber : value < 0 ? ~bits : bits | kSign);
  }
  return keys;
}

// `count` of the inputs if all are constants, and otherwise a size that the run will find.
Dim found_size(Inference& node, FunctionRef<size_t(std::span<const Operand>)> count) {
  std::vector<Operand> inputs(node.op().inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.has(i)) continue;
    if (!node.input(i).constant) return node.unknown();
    inputs[i] = Operand::of(*node.input(i).constant);
  }
  return static_cast<int64_t>(count(inputs));
}

Dims narrowed(Inference& node, const Dim& count) {
  Dims shape = node.input(0).shape;
  Dim& length = shape[resolve_axis(node.attributes().integer("axis"), shape.size())];
  node.require_at_most(count, length, "the number of elements to find");
  length = count;
  return shape;
}

void infer_arg_extreme(Inference& node) { node.output(ElementType::Int64, narrowed(node, 1)); }

void arg_extreme(const Call& call) {
  std::vector<uint64_t> keys = sort_keys(call.inputs[0]);
  if (!call.attributes.flag("largest")) {
    const bool floating = is_floating(call.inputs[0].type);
    for (uint64_t& key : keys) key = floating && key == kNotANumber ? key : ~key;
  }
  const bool last = call.attributes.flag("last");
  const AxisSplit split(call.inputs[0].shape, call.attributes.integer("axis"));
  for (size_t line = 0; line < split.lines(); ++line) {
    const uint64_t* first = &keys[split.offset(line, 0)];
    size_t best = 0;
    for (size_t i = 1; i < split.length; ++i) {
      const uint64_t key = first[i * split.inner];
      if (key > first[best * split.inner] || (last && key == first[best * split.inner])) best = i;
    }
    call.outputs[0].as<int64_t>()[line] = best;
  }
}

void infer_top_k(Inference& node) {
  const Dims& count = node.attributes().dims("count");
  if (count.size() != 1)
    fail(ErrorCode::InvalidArgument, "expected one count, got {}", to_string(count));
  const Dims shape = narrowed(node, count[0]);
  node.output(node.input(0).type, shape);
  node.output(ElementType::Int64, shape);
}

void top_k(const Call& call) {
  const std::vector<uint64_t> keys = sort_keys(call.inputs[0]);
  const uint64_t flip = call.attributes.flag("largest") ? UINT64_MAX : 0;
  const AxisSplit from(call.inputs[0].shape, call.attributes.integer("axis"));
  const AxisSplit to(call.outputs[0].shape, call.attributes.integer("axis"));
  Integers offsets(call.outputs[0].size);
  std::vector<std::pair<uint64_t, size_t>> ranked(from.length);
  for (size_t line = 0; line < from.lines(); ++line) {
    for (size_t i = 0; i < from.length; ++i) ranked[i] = {keys[from.offset(line, i)] ^ flip, i};
    std::partial_sort(ranked.begin(), ranked.begin() + to.length, ranked.end());
    for (size_t i = 0; i < to.length; ++i) {
      offsets[to.offset(line, i)] = from.offset(line, ranked[i].second);
      call.outputs[1].as<int64_t>()[to.offset(line, i)] = ranked[i].second;
    }
  }
  copy_elements(call.inputs[0], offsets, call.outputs[0]);
}

Integers non_zero_offsets(const Operand& x) {
  const Numbers values = read(x);
  Integers offsets;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) offsets.push_back(i);
  }
  return offsets;
}

void infer_non_zero(Inference& node) {
  const Dim count =
      found_size(node, [](auto inputs) { return non_zero_offsets(inputs[0]).size(); });
  node.output(ElementType::Int64, {std::ssize(node.input(0).shape), count});
}

void non_zero(const Call& call) {
  const Operand& x = call.inputs[0];
  const Integers offsets = non_zero_offsets(x);
  const Integers strides = strides_of(x.shape);
  auto* out = call.outputs[0].as<int64_t>();
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    for (const int64_t offset : offsets) *out++ = offset / strides[axis] % x.shape[axis];
  }
}

// The numbers of the rows of each kind.
std::vector<Integers> equal_rows(const Operand& x, bool sorted) {
  const std::vector<uint64_t> keys = sort_keys(x);
  std::map<std::vector<uint64_t>, Integers> kinds;
  for (size_t row = 0; row < x.dim(0); ++row)
    kinds[{keys.begin() + row * x.dim(1), keys.begin() + (row + 1) * x.dim(1)}].push_back(row);
  std::vector<Integers> groups;
  groups.reserve(kinds.size());
  for (auto& [kind, rows] : kinds) groups.push_back(std::move(rows));
  if (!sorted) std::ranges::sort(groups);
  return groups;
}

void infer_unique(Inference& node) {
  node.require_rank(0, 2, 2);
  const Dim count =
      found_size(node, [](auto inputs) { return equal_rows(inputs[0], true).size(); });
  node.output(ElementType::Int64, {count});
  node.output(ElementType::Int64, {node.input(0).shape[0]});
  node.output(ElementType::Int64, {count});
}

void unique(const Call& call) {
  const std::vector<Integers> groups = equal_rows(call.inputs[0], call.attributes.flag("sorted"));
  for (size_t i = 0; i < groups.size(); ++i) {
    call.outputs[0].as<int64_t>()[i] = groups[i].front();
    for (const int64_t row : groups[i]) call.outputs[1].as<int64_t>()[row] = i;
    call.outputs[2].as<int64_t>()[i] = std::ssize(groups[i]);
  }
}

Box box_at(const float* numbers, bool centres) {
  Box box;
  for (size_t i = 0; i < 2; ++i) {
    box[i] = centres ? numbers[i] - numbers[i + 2] / 2 : std::min(numbers[i], numbers[i + 2]);
    box[i + 2] = centres ? numbers[i] + numbers[i + 2] / 2 : std::max(numbers[i], numbers[i + 2]);
  }
  return box;
}

// The intersection over the union.
float overlap(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  float shared = 1;
  for (size_t i = 0; i < 2; ++i)
    shared *= std::max(std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i]), 0.0F);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

Integers plain_survivors(std::span<const Operand> inputs, const Attributes& attributes) {
  const auto filter = [](std::span<const Box> boxes, float most_overlap, size_t limit) {
    std::vector<size_t> kept;
    for (size_t i = 0; i < boxes.size() && kept.size() < limit; ++i) {
      const auto covers = [&](size_t k) { return overlap(boxes[i], boxes[k]) > most_overlap; };
      if (std::ranges::none_of(kept, covers)) kept.push_back(i);
    }
    return kept;
  };
  return surviving_boxes(inputs, attributes.flag("centres"), 1, filter);
}

void infer_suppression(Inference& node) {
  node.require_rank(1, 3, 3);
  node.require_shape(0, {node.input(1).shape[0], node.input(1).shape[2], 4});
  for (const size_t input : {2, 3, 4}) node.require_rank(input, 0, 0);
  const Dim count = found_size(
      node, [&](auto inputs) { return plain_survivors(inputs, node.attributes()).size() / 3; });
  node.output(ElementType::Int64, {count, 3});
}

void suppress(const Call& call) {
  write(call.outputs[0], plain_survivors(call.inputs, call.attributes));
}

}  // namespace

Integers surviving_boxes(std::span<const Operand> inputs, bool centres, size_t threads,
                         BoxFilter filter) {
  const std::vector<float> numbers = read<float>(inputs[0]);
  const std::vector<float> scores = read<float>(inputs[1]);
  const int64_t limit = inputs[2].present ? std::max<int64_t>(read<int64_t>(inputs[2])[0], 0) : 0;
  const float most_overlap = inputs[3].present ? read<float>(inputs[3])[0] : 0;
  const float least_score = inputs[4].present ? read<float>(inputs[4])[0] : NAN;
  const size_t classes = inputs[1].dim(1);
  const size_t count = inputs[1].dim(2);
  std::vector<Integers> rows(count == 0 ? 0 : scores.size() / count);
  parallel_for(threads, rows.size(), [&](size_t row, size_t) {
    std::vector<std::pair<float, size_t>> candidates;
    for (size_t i = 0; i < count; ++i) {
      const float score = scores[row * count + i];
      if (!std::isnan(score) && !(score <= least_score)) candidates.emplace_back(-score, i);
    }
    std::ranges::sort(candidates);
    std::vector<Box> boxes(candidates.size());
    for (size_t i = 0; i < boxes.size(); ++i)
      boxes[i] = box_at(&numbers[(row / classes * count + candidates[i].second) * 4], centres);
    for (const size_t kept : filter(boxes, most_overlap, limit)) {
      for (const size_t number : {row / classes, row % classes, candidates[kept].second})
        rows[row].push_back(number);
    }
  });
  Integers result;
  for (const Integers& row : rows) result.insert(result.end(), row.begin(), row.end());
  return result;
}

std::vector<Operator> selection_family() {
  return {
      // Where along an axis, which stays as size 1, the largest or smallest element or a NaN is.
      {.name = "ArgExtreme",
       .inputs = {"x"},
       .attributes = {{"axis", 0}, {"largest", 1}, {"last", 0}},
       .infer = infer_arg_extreme,
       .reference = arg_extreme},
      // The values and their indices, best first. Of equals the earlier wins, and NaN is largest.
      {.name = "TopK",
       .inputs = {"x"},
       .attributes = {{"axis", -1}, {"count", Dims{1}}, {"largest", 1}},
       .infer = infer_top_k,
       .reference = top_k},
      // The coordinates of the elements that are not zero, as [rank, count].
      {.name = "NonZero", .inputs = {"x"}, .infer = infer_non_zero, .reference = non_zero},
      // Of the rows of a matrix: the first of each kind, the kind of each, and each kind's count.
      {.name = "Unique",
       .inputs = {"x"},
       .attributes = {{"sorted", 1}},
       .infer = infer_unique,
       .reference = unique},
      // ONNX's. A box is two opposite corners or, with `centres`, its centre and its size.
      {.name = "NonMaxSuppression",
       .inputs = {"boxes", "scores", "limit?", "most_overlap?", "least_score?"},
       .attributes = {{"centres", 0}},
       .infer = infer_suppression,
       .reference = suppress},
  };
}

}  // namespace tercel::ops
