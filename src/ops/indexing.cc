// Operators that pick or place elements by the indices in another tensor.
#include "ops/indexing.h"

#include <cstring>
#include <utility>

#include "ops/contents.h"
#include "ops/family.h"

namespace tercel::ops {
namespace {

void infer_gather(Inference& node) {
  node.require_integer(1);
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const size_t axis = resolve_axis(node.attributes().integer("axis"), data.rank());
  Dims shape = data.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());

  std::optional<Dims> contents;
  const auto picks = indices.contents ? constants_of(*indices.contents) : std::nullopt;
  if (auto sizes = small_shape(data.shape); data.contents && sizes && picks) {
    std::vector<Integers> sources;
    for (const int64_t size : *sizes) sources.push_back(offsets_of(Integers{size}, Integers{1}));
    sources[axis] = *picks;
    for (int64_t& index : sources[axis])
      index = checked_index(index, (*sizes)[axis], node.attributes().flag("from_end"));
    contents = pick(*data.contents, offsets_at(*sizes, sources));
  }
  node.output(data.type, shape, contents);
}

void gather(const Call& call) {
  const Operand& data = call.inputs[0];
  const Integers indices = read<int64_t>(call.inputs[1]);
  const AxisSplit split(data.shape, call.attributes.integer("axis"));
  const bool from_end = call.attributes.flag("from_end");
  const size_t bytes = split.inner * size_of(data.type);
  auto* out = call.outputs[0].as<std::byte>();
  for (size_t outer = 0; outer < split.outer; ++outer) {
    for (const int64_t index : indices) {
      const size_t row = outer * split.length + checked_index(index, split.length, from_end);
      std::memcpy(out, data.as<std::byte>() + row * bytes, bytes);
      out += bytes;
    }
  }
}

// The shape rule of the indices, which pick along one axis for each of their own positions.
void require_element_indices(Inference& node) {
  node.require_integer(1);
  const Dims& shape = node.input(0).shape;
  node.require_rank(1, shape.size(), shape.size());
  const size_t axis = resolve_axis(node.attributes().integer("axis"), shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i != axis)
      node.require_at_most(node.input(1).shape[i], shape[i],
                           fmt::format("dimension {} of the indices", i));
  }
}

Integers element_offsets(const Call& call) {
  const Operand& data = call.inputs[0];
  const size_t axis = resolve_axis(call.attributes.integer("axis"), data.rank());
  Integers strides = strides_of(data.shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  Integers offsets = offsets_of(call.inputs[1].shape, strides);
  const Integers indices = read<int64_t>(call.inputs[1]);
  for (size_t i = 0; i < offsets.size(); ++i)
    offsets[i] += checked_index(indices[i], data.dim(axis)) * stride;
  return offsets;
}

// The shape of all the slices that the indices pick, where their last axis holds coordinates.
Dims sliced_shape(Inference& node, int64_t batch) {
  node.require_integer(1);
  node.require_rank(1, 1, kMaxRank);
  const Dims& data = node.input(0).shape;
  Dims shape = node.input(1).shape;
  const int64_t depth = shape.back().constant().value_or(-1);
  if (batch < 0 || batch >= std::ssize(shape) || depth < 0 || depth > std::ssize(data) - batch) {
    fail(ErrorCode::InvalidArgument,
         "indices of shape {} do not fit data of shape {} with {} batch axes", to_string(shape),
         to_string(data), batch);
  }
  for (int64_t i = 0; i < batch; ++i)
    node.require_equal(shape[i], data[i], "a batch size of the indices");
  shape.insert(shape.erase(shape.end() - 1), data.begin() + batch + depth, data.end());
  return shape;
}

Integers slice_offsets(const Call& call, size_t batch) {
  const Operand& data = call.inputs[0];
  const Operand& table = call.inputs[1];
  const Integers indices = read<int64_t>(table);
  const size_t depth = table.dim(-1);
  const size_t slices = element_count(table.shape.first(table.rank() - 1));
  const size_t width = element_count(data.shape.subspan(batch + depth));
  const size_t batches = element_count(data.shape.first(batch));
  Integers offsets;
  for (size_t slice = 0; slice < slices; ++slice) {
    size_t row = slice / (slices / batches);
    for (size_t i = 0; i < depth; ++i)
      row = row * data.dim(batch + i) +
            checked_index(indices[slice * depth + i], data.dim(batch + i));
    for (size_t i = 0; i < width; ++i) offsets.push_back(row * width + i);
  }
  return offsets;
}

void infer_gather_elements(Inference& node) {
  require_element_indices(node);
  node.output(node.input(0).type, node.input(1).shape);
}

void gather_elements(const Call& call) {
  copy_elements(call.inputs[0], element_offsets(call), call.outputs[0]);
}

void infer_gather_nd(Inference& node) {
  node.output(node.input(0).type, sliced_shape(node, node.attributes().integer("batch_axes")));
}

void gather_nd(const Call& call) {
  copy_elements(call.inputs[0], slice_offsets(call, call.attributes.integer("batch_axes")),
                call.outputs[0]);
}

enum class Reduction : uint8_t { None, Add, Multiply, Max, Min };

Reduction reduction_of(const Attributes& attributes) {
  return static_cast<Reduction>(
      choice(attributes, "reduction", {"none", "add", "mul", "max", "min"}));
}

void infer_scatter(Inference& node, const Dims& updates) {
  reduction_of(node.attributes());
  node.require_type(2, node.input(0).type);
  node.require_shape(2, updates);
  node.output(node.input(0).type, node.input(0).shape);
}

void infer_scatter_elements(Inference& node) {
  require_element_indices(node);
  infer_scatter(node, node.input(1).shape);
}

void infer_scatter_nd(Inference& node) { infer_scatter(node, sliced_shape(node, 0)); }

void scatter(const Call& call, const Integers& offsets) {
  const Operand& data = call.inputs[0];
  const Operand& output = call.outputs[0];
  const Reduction reduction = reduction_of(call.attributes);
  if (reduction == Reduction::None) {
    const size_t width = size_of(data.type);
    std::memcpy(output.data, data.data, data.size * width);
    for (size_t i = 0; i < offsets.size(); ++i)
      std::memcpy(output.as<std::byte>() + offsets[i] * width,
                  call.inputs[2].as<std::byte>() + i * width, width);
    return;
  }
  with_wide_type(data.type, [&]<class T>(T) {
    std::vector<T> values = read<T>(data);
    const std::vector<T> updates = read<T>(call.inputs[2]);
    for (size_t i = 0; i < offsets.size(); ++i) {
      T& value = values[offsets[i]];
      value = reduction == Reduction::Add        ? wrapping(value) + updates[i]
              : reduction == Reduction::Multiply ? wrapping(value) * updates[i]
              : reduction == Reduction::Max      ? larger(value, updates[i])
                                                 : smaller(value, updates[i]);
    }
    write(output, values);
  });
}

void scatter_elements(const Call& call) { scatter(call, element_offsets(call)); }
void scatter_nd(const Call& call) { scatter(call, slice_offsets(call, 0)); }

}  // namespace

void fail_out_of_range(int64_t index, size_t length) {
  fail(ErrorCode::InvalidArgument, "index {} is out of range for {} entries", index, length);
}

std::vector<Operator> indexing_family() {
  return {
      // With `from_end`, a negative index counts from the end; without, it is an error.
      {.name = "Gather",
       .inputs = {"data", "indices"},
       .attributes = {{"axis", 0}, {"from_end", 1}},
       .infer = infer_gather,
       .reference = gather,
       .copies_bytes = true},
      // These four are ONNX's. Of updates to one place without a reduction, the last wins.
      {.name = "GatherElements",
       .inputs = {"data", "indices"},
       .attributes = {{"axis", 0}},
       .infer = infer_gather_elements,
       .reference = gather_elements},
      {.name = "GatherND",
       .inputs = {"data", "indices"},
       .attributes = {{"batch_axes", 0}},
       .infer = infer_gather_nd,
       .reference = gather_nd},
      {.name = "ScatterElements",
       .inputs = {"data", "indices", "updates"},
       .attributes = {{"axis", 0}, {"reduction", "none"}},
       .infer = infer_scatter_elements,
       .reference = scatter_elements},
      {.name = "ScatterND",
       .inputs = {"data", "indices", "updates"},
       .attributes = {{"reduction", "none"}},
       .infer = infer_scatter_nd,
       .reference = scatter_nd},
  };
}

}  // namespace tercel::ops
