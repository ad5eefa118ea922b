#include "import/onnx/node.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/convert.h"
#include "base/element_type.h"
#include "import/onnx/elements.h"
#include "import/onnx/rows.h"
#include "import/onnx/scope.h"

namespace tercel::onnx {
namespace {

using Kind = AttributeProto::Kind;

/// The most elements of an argument that is not a constant.
constexpr int64_t kMaxGuessed = 4096;

// In the order of Kind.
constexpr std::array kKindNames{
    "of another kind", "a number",          "an integer",         "a text",         "a tensor",
    "a graph",         "a list of numbers", "a list of integers", "a list of texts"};

const AttributeProto* find(OnnxNode& node, std::string_view name, Kind kind, bool optional) {
  const AttributeProto* found = node.attribute(name);
  if (found == nullptr && !optional)
    fail(ErrorCode::InvalidFile, "the attribute '{}' is missing", name);
  if (found != nullptr && found->kind != kind) {
    fail(ErrorCode::InvalidFile, "the attribute '{}' must be {}, but is {}", name,
         kKindNames.at(static_cast<size_t>(kind)), kKindNames.at(static_cast<size_t>(found->kind)));
  }
  return found;
}

template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  const Tensor converted = convert(tensor, element_type_of<T>());
  return {converted.values<T>().begin(), converted.values<T>().end()};
}

template <class T>
T only(const std::vector<T>& elements, size_t index) {
  if (elements.size() != 1) {
    fail(ErrorCode::InvalidArgument, "input {} must have one element, got {}", index,
         elements.size());
  }
  return elements[0];
}

}  // namespace

OnnxNode::OnnxNode(Scope& scope, const NodeProto& proto, std::vector<Value*> inputs)
    : Builder(scope.graph()),
      scope_(scope),
      proto_(proto),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      attributes_read_(proto.attributes.size()) {
  set_name(std::string(proto.name));
}

std::string_view OnnxNode::op_type() const { return proto_.op_type; }
int64_t OnnxNode::opset() const { return scope_.opset(proto_.domain); }
size_t OnnxNode::output_count() const { return proto_.outputs.size(); }
bool OnnxNode::wants(size_t output) const {
  return output < output_count() && !proto_.outputs[output].empty();
}

Value* OnnxNode::optional_input(size_t index) {
  if (!has(index)) return nullptr;
  inputs_read_[index] = true;
  return scope_.tensor(inputs_[index]);
}

const std::vector<Value*>& OnnxNode::sequence(size_t index) {
  const auto& sequences = scope_.import().sequences;
  const auto found = has(index) ? sequences.find(inputs_[index]) : sequences.end();
  if (found == sequences.end()) fail(ErrorCode::InvalidFile, "input {} must be a sequence", index);
  inputs_read_[index] = true;
  return found->second;
}

Value* OnnxNode::input(size_t index) {
  if (!has(index)) fail(ErrorCode::InvalidFile, "input {} is missing", index);
  return optional_input(index);
}

std::vector<Value*> OnnxNode::inputs() {
  for (size_t i = 0; i < std::max<size_t>(input_count(), 1); ++i) input(i);
  return inputs_;
}

bool OnnxNode::has_attribute(std::string_view name) const {
  return std::ranges::count(proto_.attributes, name, &AttributeProto::name) > 0;
}

const AttributeProto* OnnxNode::attribute(std::string_view name) {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) return nullptr;
  attributes_read_[found - proto_.attributes.begin()] = true;
  return &*found;
}

void OnnxNode::ignore(std::string_view name) { attribute(name); }

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* found = find(*this, name, Kind::Integer, fallback.has_value());
  return found ? found->integer : fallback.value_or(0);
}

double OnnxNode::number(std::string_view name, std::optional<double> fallback) {
  const AttributeProto* found = find(*this, name, Kind::Number, fallback.has_value());
  return found ? found->number : fallback.value_or(0);
}

std::string OnnxNode::text(std::string_view name, std::optional<std::string_view> fallback) {
  const AttributeProto* found = find(*this, name, Kind::Text, fallback.has_value());
  return std::string(found ? found->text : fallback.value_or(""));
}

Integers OnnxNode::integers(std::string_view name) {
  const AttributeProto* found = find(*this, name, Kind::Integers, true);
  return found ? found->integers : Integers();
}

Numbers OnnxNode::numbers(std::string_view name) {
  const AttributeProto* found = find(*this, name, Kind::Numbers, true);
  return found ? found->numbers : Numbers();
}

std::vector<std::string> OnnxNode::texts(std::string_view name) {
  const AttributeProto* found = find(*this, name, Kind::Texts, true);
  if (found == nullptr) return {};
  return {found->texts.begin(), found->texts.end()};
}

Tensor OnnxNode::tensor(std::string_view name) {
  return scope_.import().document->tensors.read(find(*this, name, Kind::Tensor, false)->tensor);
}

size_t OnnxNode::axis(std::string_view name, std::optional<int64_t> fallback, size_t rank) {
  return resolve_axis(integer(name, fallback), rank);
}

Dims OnnxNode::dims_of(size_t index) {
  const Value* value = optional_input(index);
  if (value == nullptr) return {};
  if (value->constant) {
    const Integers known = elements_of<int64_t>(*value->constant);
    return {known.begin(), known.end()};
  }
  const auto count = product(value->shape).constant();
  if (!count || *count > kMaxGuessed) {
    scope_.import().needs_constant_shapes |= !count;
    fail(ErrorCode::Unsupported,
         "input {} must be a constant or of a small fixed size, got the shape {}", index,
         to_string(value->shape));
  }
  arguments_.push_back(index);
  Dims dims;
  for (const std::optional<Dim>& element : symbolic_elements(*value, *count)) {
    guessed_symbols_ |= !element;
    dims.push_back(element ? *element : scope_.guess_size());
  }
  return dims;
}

Integers OnnxNode::integers_of(size_t index) {
  Integers integers;
  for (const Dim& dim : dims_of(index)) integers.push_back(known(dim));
  return integers;
}

Integers OnnxNode::axes_of(size_t index) {
  const Dims dims = dims_of(index);
  if (auto axes = constants_of(dims)) return *axes;
  scope_.allow_guess();
  Integers axes(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Numbers OnnxNode::numbers_of(size_t index) {
  const Value* value = optional_input(index);
  if (value != nullptr && value->constant) return elements_of<double>(*value->constant);
  const Integers integers = integers_of(index);
  return {integers.begin(), integers.end()};
}

Dim OnnxNode::dim_of(size_t index) { return only(dims_of(index), index); }
int64_t OnnxNode::integer_of(size_t index) { return only(integers_of(index), index); }
int64_t OnnxNode::axis_of(size_t index) { return only(axes_of(index), index); }
double OnnxNode::number_of(size_t index) { return only(numbers_of(index), index); }

Value* OnnxNode::delegate(std::string_view op_type, std::vector<Value*> inputs) {
  const Row* row = find_row("", op_type);
  if (row == nullptr) fail(ErrorCode::Unsupported, "{} is not supported", op_type);
  const NodeProto proto{
      .name = proto_.name, .op_type = op_type, .outputs = {"y"}, .attributes = proto_.attributes};
  OnnxNode other(scope_, proto, std::move(inputs));
  other.attributes_read_ = attributes_read_;
  Value* output = row->import(other).at(0);
  attributes_read_ = other.attributes_read_;
  guessed_symbols_ |= other.guessed_symbols_;
  return output;
}

int64_t OnnxNode::known(const Dim& size) {
  if (!size.constant()) scope_.allow_guess();
  return size.constant().value_or(1);
}

}  // namespace tercel::onnx
