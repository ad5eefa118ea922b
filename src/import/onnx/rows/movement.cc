// Rows that move elements to places that shapes and small arguments decide.
#include <algorithm>

#include "base/shape.h"
#include "import/onnx/term.h"
#include "ops/contents.h"

namespace tercel::onnx {
namespace {

Outputs transpose(OnnxNode& node) {
  const Term x(node, 0);
  Integers order = axes_or_all(node.integers("perm"), x.rank());
  if (!node.has_attribute("perm")) std::ranges::reverse(order);
  return x.transpose(order);
}

Outputs concat(OnnxNode& node) {
  const int64_t axis = node.axis("axis", {}, node.input(0)->rank());
  return node.input_count() == 1 ? node.input(0)
                                 : node.add("Concat", node.inputs(), {{"axis", axis}});
}

Outputs split(OnnxNode& node) {
  Term x(node, 0);
  const size_t axis = node.axis("axis", 0, x.rank());
  const Dim length = x.dim(axis);
  const int64_t count = node.output_count();
  require_length("outputs", count, positive(node, "num_outputs", count));
  Dims sizes = moved_dims(node, "split", 1, 13);
  if (sizes.empty()) {
    const bool even = node.opset() < 18;
    const Dim part = even ? floor_divide(length, count) : ceil_divide(length, count);
    sizes.assign(count, part);
    if (!even) sizes.back() = length - part * (count - 1);
  }
  require_length("split", sizes.size(), count);
  Dims starts{0};
  for (const Dim& size : sizes) starts.push_back(starts.back() + size);
  x = x.requiring(starts.back(), length, "the sum of the sizes to split into");
  Outputs parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(x.slice(axis, starts[i], sizes[i]).value());
  return parts;
}

/// `position`, counted from the end if it is negative, and then clamped.
Dim slice_bound(const Dim& position, const Dim& length, const Dim& least, const Dim& most) {
  constexpr int64_t kBeyond = kMaxElements;
  const std::optional<int64_t> known = position.constant();
  if (known > kBeyond) return most;
  if (known && *known < -kBeyond) return min(least, most);
  if (known == 0 && most == length) return 0;
  const Dim from_start = position + length * ops::is_less(position, 0);
  if (known && *known < 0 && most == length) return max(from_start, least);
  return min(max(from_start, least), most);
}

Outputs slice(OnnxNode& node) {
  const Term x(node, 0);
  const Dims firsts = moved_dims(node, "starts", 1, 10);
  const Dims ends = moved_dims(node, "ends", 2, 10);
  Integers axes = moved_axes(node, 3, 10);
  axes = resolve_axes(axes.empty() ? axes_between(0, firsts.size()) : axes, x.rank());
  const Integers strides = node.has(4) ? node.integers_of(4) : Integers(axes.size(), 1);
  require_length("starts", firsts.size(), axes.size());
  require_length("ends", ends.size(), axes.size());
  require_length("steps", strides.size(), axes.size());
  Dims starts(x.rank());
  Dims sizes = x.shape();
  Integers steps(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (strides[i] == 0) fail(ErrorCode::InvalidArgument, "a step must not be zero");
    const size_t axis = axes[i];
    const Dim& length = x.dim(axis);
    const int64_t step = std::clamp<int64_t>(strides[i], -int64_t{kMaxElements}, kMaxElements);
    const Dim most = step > 0 ? length : length - 1;
    starts[axis] = slice_bound(firsts[i], length, 0, most);
    const Dim end = slice_bound(ends[i], length, step > 0 ? 0 : -1, most);
    sizes[axis] = ceil_divide(max((end - starts[axis]) * (step > 0 ? 1 : -1), 0), std::abs(step));
    if (sizes[axis] == 0) starts[axis] = 0;
    if (sizes[axis] != 0 && sizes[axis] != 1) steps[axis] = step;
  }
  if (sizes == x.shape() && steps == Integers(x.rank(), 1)) return x;
  return x.apply("Slice", {{"starts", starts}, {"sizes", sizes}, {"steps", steps}});
}

Outputs expand(OnnxNode& node) {
  const Term x(node, 0);
  node.input(1);
  Dims shape = node.dims_of(1);
  if (shape.size() < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  Term checked = x;
  for (size_t i = 0; i < x.rank(); ++i) {
    Dim& size = shape[shape.size() - x.rank() + i];
    const Dim both = broadcast(x.dim(i), size);
    if (size != both && size != 1) {
      checked = checked.requiring(
          ops::select(ops::is_equal(size, 1), both, size), both,
          fmt::format("to expand {}, the size for axis {}, unless 1,", to_string(x.shape()), i));
    }
    size = both;
  }
  return checked.expand(shape);
}

Outputs tile(OnnxNode& node) {
  const Term x(node, 0);
  const Dims repeats = node.dims_of(1);
  require_length("repeats", repeats.size(), x.rank());
  Dims narrow;
  Dims repeated;
  Dims shape;
  for (size_t i = 0; i < x.rank(); ++i) {
    if (repeats[i] != 1) narrow.emplace_back(1);
    if (repeats[i] != 1) repeated.push_back(repeats[i]);
    if (x.dim(i) != 1) narrow.push_back(x.dim(i));
    if (x.dim(i) != 1) repeated.push_back(x.dim(i));
    shape.push_back(repeats[i] * x.dim(i));
  }
  return shape == x.shape() ? x : x.reshape(narrow).expand(repeated).reshape(shape);
}

Outputs pad(OnnxNode& node) {
  Term x(node, 0);
  const Dims pads = moved_dims(node, "pads", 1, 11);
  const Integers axes = axes_or_all(node.axes_of(3), x.rank());
  require_length("pads", pads.size(), 2 * axes.size());
  const Numbers fill = node.opset() < 11 ? Numbers{node.number("value", 0)} : node.numbers_of(2);
  Dims before(x.rank());
  Dims after(x.rank());
  Dims shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& first = pads[i];
    const Dim& last = pads[axes.size() + i];
    shape[axes[i]] = shape[axes[i]] + first + last;
    before[axes[i]] = max(first, 0);
    after[axes[i]] = max(last, 0);
    const Dim kept = x.dim(axes[i]) + min(first, 0) + min(last, 0);
    if (kept.constant().value_or(0) >= 0) {
      x = x.slice(axes[i], max(0 - first, 0), kept);
    } else {
      // More is cut than there is, which leaves only padding.
      x = x.slice(axes[i], 0, 0);
      before[axes[i]] = 0;
      after[axes[i]] = shape[axes[i]];
    }
  }
  const Attributes attributes{{"before", before},
                              {"after", after},
                              {"mode", node.text("mode", "constant")},
                              {"value", fill.empty() ? 0 : fill[0]}};
  if (before == Dims(x.rank()) && after == before) return x.reshape(shape);
  return x.apply("Pad", attributes).reshape(shape);
}

Outputs center_crop_pad(OnnxNode& node) {
  Term x(node, 0);
  const Dims sizes = node.dims_of(1);
  const Integers axes = axes_or_all(node.integers("axes"), x.rank());
  require_length("shape", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(axes[i]);
    const Dim before = floor_divide(max(growth, 0), 2) - floor_divide(max(0 - growth, 0), 2);
    x = x.pad(axes[i], before, growth - before);
  }
  return x;
}

Outputs depth_to_space(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(4, 4);
  const Dim block = positive(node, "blocksize");
  const Dim channels = floor_divide(x.dim(1), block * block);
  const Term tiled = choice(node, "mode", {"DCR", "CRD"}) == 0
                         ? x.reshape({x.dim(0), block, block, channels, x.dim(2), x.dim(3)})
                               .transpose({0, 3, 4, 1, 5, 2})
                         : x.reshape({x.dim(0), channels, block, block, x.dim(2), x.dim(3)})
                               .transpose({0, 1, 4, 2, 5, 3});
  return tiled.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Outputs space_to_depth(OnnxNode& node) {
  const Term x = Term(node, 0).with_rank(4, 4);
  const Dim block = positive(node, "blocksize");
  const Dim rows = floor_divide(x.dim(2), block);
  const Dim columns = floor_divide(x.dim(3), block);
  const bool depth_last = choice(node, "mode", {"DCR", "CRD"}) == 0;
  return x.reshape({x.dim(0), x.dim(1), rows, block, columns, block})
      .transpose(depth_last ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4})
      .reshape({x.dim(0), x.dim(1) * block * block, rows, columns});
}

}  // namespace

std::vector<Row> movement_rows() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Pad", pad},
      {"Slice", slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Tile", tile},
      {"Transpose", transpose},
  };
}

}  // namespace tercel::onnx
