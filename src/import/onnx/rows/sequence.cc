// Sequences whose length is known at import, as PyTorch's exporters write them for lists, and
// optional tensors. Neither is left in the graph.
#include <algorithm>
#include <numeric>
#include <utility>

#include "import/onnx/scope.h"
#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

using Sequence = std::vector<Value*>;

constexpr int64_t kMaxLength = 1024;

Value* sequence_value(OnnxNode& node, Sequence elements) {
  if (std::ssize(elements) > kMaxLength)
    fail(ErrorCode::Unsupported, "a sequence may have {} elements", kMaxLength);
  Import& import = node.scope().import();
  Value* value = &import.stand_ins.emplace_back();
  import.sequences[value] = std::move(elements);
  return value;
}

void require_known(OnnxNode& node, bool known, std::string_view subject) {
  if (known) return;
  node.scope().import().needs_constant_shapes = true;
  fail(ErrorCode::Unsupported, "{} must not depend on data", subject);
}

/// Input `index` as a place below `count` in the sequence. Without it, the last such place.
size_t place(OnnxNode& node, size_t index, int64_t count) {
  require_known(node, !node.has(index) || node.input(index)->constant, "a place in a sequence");
  const int64_t given = node.has(index) ? node.integer_of(index) : count - 1;
  const int64_t length = std::ssize(node.sequence(0));
  if (given < -length || given >= count || count == 0) {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for {} entries", given, length);
  }
  return given < 0 ? given + length : given;
}

Outputs empty(OnnxNode& node) {
  node.ignore("dtype");
  return sequence_value(node, {});
}

Outputs construct(OnnxNode& node) { return sequence_value(node, node.inputs()); }
Outputs length(OnnxNode& node) { return node.integer_value(std::ssize(node.sequence(0))); }

Outputs at(OnnxNode& node) {
  const Sequence& elements = node.sequence(0);
  return elements[place(node, 1, std::ssize(elements))];
}

Outputs insert(OnnxNode& node) {
  Sequence elements = node.sequence(0);
  elements.insert(elements.begin() + place(node, 2, std::ssize(elements) + 1), node.input(1));
  return sequence_value(node, elements);
}

Outputs erase(OnnxNode& node) {
  Sequence elements = node.sequence(0);
  elements.erase(elements.begin() + place(node, 1, std::ssize(elements)));
  return sequence_value(node, elements);
}

Outputs concatenate(OnnxNode& node) {
  Sequence parts = node.sequence(0);
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) {
    for (Value*& part : parts)
      part = Term(node, part).unsqueeze(resolve_axis(axis, part->rank() + 1)).value();
  }
  return node.delegate("Concat", parts);
}

Outputs split(OnnxNode& node) {
  const Term x(node, 0);
  const auto axis = static_cast<int64_t>(node.axis("axis", 0, x.rank()));
  const bool keeps_axis = node.flag("keepdims", true) || node.has(1);
  const Value* given = node.optional_input(1);
  require_known(node, !given || given->constant || given->contents, "the sizes of the parts");
  Dims sizes = given ? node.dims_of(1) : Dims{1};
  if (!given || given->rank() == 0) {
    const Dim each = sizes[0];
    const Dim count = ceil_divide(x.dim(axis), each);
    require_known(node, count.constant().has_value(), "the number of parts");
    sizes.assign(std::clamp<int64_t>(node.known(count), 0, kMaxLength + 1), each);
    if (!sizes.empty()) sizes.back() = min(each, x.dim(axis) - each * (count - 1));
  }
  const Term whole = x.requiring(std::accumulate(sizes.begin(), sizes.end(), Dim()), x.dim(axis),
                                 "the sum of the parts' sizes");
  Dim start;
  Sequence parts;
  for (const Dim& size : sizes) {
    const Term part = whole.slice(axis, std::exchange(start, start + size), size);
    parts.push_back((keeps_axis ? part : part.squeeze({axis})).value());
  }
  return sequence_value(node, parts);
}

Outputs has_element(OnnxNode& node) {
  return node.scalar(node.optional_input(0) != nullptr, ElementType::Bool);
}
Outputs get_element(OnnxNode& node) { return node.input(0); }

}  // namespace

std::vector<Row> sequence_rows() {
  return {
      {"ConcatFromSequence", concatenate},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", empty},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SplitToSequence", split},
  };
}

}  // namespace tercel::onnx
