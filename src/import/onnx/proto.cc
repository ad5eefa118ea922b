// The field numbers are those of onnx.proto.
#include "import/onnx/proto.h"

#include <array>

#include "import/onnx/wire.h"

namespace tercel::onnx {
namespace {

using Bytes = std::string_view;

GraphProto parse_graph(Bytes message, size_t depth);

Bytes field_of(Bytes message, uint32_t number) {
  Bytes bytes;
  for_each_field(message, [&](Field& field) { field.read(number, bytes); });
  return bytes;
}

TensorMessage dense_tensor(Bytes message) { return {field_of(message, 8), message}; }
TensorMessage sparse_tensor(Bytes message) {
  return {field_of(field_of(message, 1), 8), message, true};
}

Bytes canonical_domain(Bytes domain) { return domain == "ai.onnx" ? "" : domain; }

AttributeProto parse_attribute(Bytes message, size_t depth) {
  using enum AttributeProto::Kind;
  // By AttributeType.
  constexpr std::array kKinds{Other,   Number,   Integer, Text,  Tensor, Graph,
                              Numbers, Integers, Texts,   Other, Other,  Tensor};
  AttributeProto attribute;
  int64_t type = 0;
  float number = 0;
  for_each_field(message, [&](Field& field) {
    Bytes bytes;
    field.read(1, attribute.name);
    field.read(2, number);
    field.read(3, attribute.integer);
    field.read(4, attribute.text);
    if (field.read(5, bytes)) attribute.tensor = dense_tensor(bytes);
    if (field.read(6, bytes))
      attribute.graph = std::make_shared<GraphProto>(parse_graph(bytes, depth + 1));
    field.append<float>(7, attribute.numbers);
    field.append<int64_t>(8, attribute.integers);
    field.append<Bytes>(9, attribute.texts);
    field.read(20, type);
    field.read(21, attribute.reference);
    if (field.read(22, bytes)) attribute.tensor = sparse_tensor(bytes);
  });
  attribute.number = number;
  if (type >= 0 && type < std::ssize(kKinds)) attribute.kind = kKinds.at(type);
  if (attribute.kind == Graph && !attribute.graph) attribute.kind = Other;
  return attribute;
}

NodeProto parse_node(Bytes message, size_t depth) {
  NodeProto node;
  for_each_field(message, [&](Field& field) {
    field.append<Bytes>(1, node.inputs);
    field.append<Bytes>(2, node.outputs);
    field.read(3, node.name);
    field.read(4, node.op_type);
    if (Bytes bytes; field.read(5, bytes)) node.attributes.push_back(parse_attribute(bytes, depth));
    field.read(7, node.domain);
    field.read(8, node.overload);
  });
  node.domain = canonical_domain(node.domain);
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
  return node;
}

std::vector<ValueInfoProto::Dimension> parse_shape(Bytes message) {
  std::vector<ValueInfoProto::Dimension> shape;
  for_each_field(message, [&](Field& entry) {
    Bytes bytes;
    if (!entry.read(1, bytes)) return;
    ValueInfoProto::Dimension& dimension = shape.emplace_back();
    for_each_field(bytes, [&](Field& field) {
      // Several exporters write -1 for a size that is not fixed.
      if (int64_t size = 0; field.read(1, size) && size >= 0) dimension.size = size;
      field.read(2, dimension.name);
    });
  });
  return shape;
}

ValueInfoProto parse_value_info(Bytes message) {
  ValueInfoProto info{.name = field_of(message, 1)};
  Bytes tensor;
  for_each_field(field_of(message, 2), [&](Field& field) {
    Bytes bytes;
    field.read(1, tensor);
    if (field.read(4, bytes)) info.other_kind = "a sequence";
    if (field.read(5, bytes)) info.other_kind = "a map";
    if (field.read(7, bytes)) info.other_kind = "of an opaque type";
    if (field.read(8, bytes)) info.other_kind = "sparse";
    if (field.read(9, bytes)) info.other_kind = "optional";
  });
  for_each_field(tensor, [&](Field& field) {
    field.read(1, info.type);
    if (Bytes bytes; field.read(2, bytes)) info.shape = parse_shape(bytes);
  });
  return info;
}

GraphProto parse_graph(Bytes message, size_t depth) {
  if (depth > kMaxNesting) fail(ErrorCode::Unsupported, "graphs nest over {} deep", kMaxNesting);
  GraphProto graph;
  for_each_field(message, [&](Field& field) {
    Bytes bytes;
    if (field.read(1, bytes)) graph.nodes.push_back(parse_node(bytes, depth));
    if (field.read(5, bytes)) graph.initializers.push_back(dense_tensor(bytes));
    if (field.read(11, bytes)) graph.inputs.push_back(parse_value_info(bytes));
    if (field.read(12, bytes)) graph.outputs.push_back(parse_value_info(bytes));
    if (field.read(15, bytes)) graph.initializers.push_back(sparse_tensor(bytes));
  });
  put_in_order(graph);
  return graph;
}

void add_opset(Bytes message, Opsets& opsets) {
  int64_t& version = opsets[canonical_domain(field_of(message, 1))];
  for_each_field(message, [&](Field& field) { field.read(2, version); });
}

void add_function(Bytes message, ModelProto& model) {
  FunctionProto function;
  for_each_field(message, [&](Field& field) {
    Bytes bytes;
    if (field.read(4, bytes)) function.body.inputs.push_back({.name = bytes});
    if (field.read(5, bytes)) function.body.outputs.push_back({.name = bytes});
    if (field.read(7, bytes)) function.body.nodes.push_back(parse_node(bytes, 0));
    if (field.read(9, bytes)) add_opset(bytes, function.opsets);
    if (field.read(11, bytes)) function.defaults.push_back(parse_attribute(bytes, 0));
  });
  put_in_order(function.body);
  const Bytes name = field_of(message, 1);
  const std::tuple key{canonical_domain(field_of(message, 10)), name, field_of(message, 13)};
  if (!model.functions.emplace(key, std::move(function)).second)
    fail(ErrorCode::InvalidFile, "the function '{}' is defined twice", name);
}

}  // namespace

const FunctionProto* ModelProto::function_of(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

ModelProto parse_model(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    fail(ErrorCode::InvalidFile, "this is a Git LFS pointer, not the model; run `git lfs pull`");
  }
  ModelProto model;
  for_each_field(bytes, [&](Field& field) {
    Bytes message;
    if (field.read(7, message)) model.graph = parse_graph(message, 0);
    if (field.read(8, message)) add_opset(message, model.opsets);
    if (field.read(25, message)) add_function(message, model);
  });
  if (model.graph.outputs.empty() || model.opsets.empty()) {
    fail(ErrorCode::InvalidFile, "the file has no {}: it is cut short, or is not an ONNX model",
         model.graph.outputs.empty() ? "graph with outputs" : "opset");
  }
  return model;
}

}  // namespace tercel::onnx
