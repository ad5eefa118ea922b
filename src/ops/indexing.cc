// Operators that pick elements by the indices in another tensor.
#include "ops/indexing.h"

#include <cstring>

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
  if (data.contents && data.rank() == 1 && picks) {
    contents.emplace();
    for (const int64_t index : *picks) {
      contents->push_back((*data.contents)[checked_index(index, data.contents->size(),
                                                         node.attributes().flag("from_end"))]);
    }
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
  };
}

}  // namespace tercel::ops
