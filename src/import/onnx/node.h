// What the row of an ONNX operator works with. A row reads one ONNX node, and builds its outputs:
//
//     Outputs leaky_relu(OnnxNode& node) {
//       return node.add("LeakyRelu", {node.input(0)}, {{"alpha", node.number("alpha", 0.01)}});
//     }
//
// Each file of rows lists them at its end, in a function that rows.cc names.
//
// The importer refuses a node that has an attribute or an input that its row never looked at, and
// puts the node's name before any error. It folds small constants after each row.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/inference.h"

namespace tercel::onnx {

struct AttributeProto;
struct NodeProto;
class Scope;

/// A row's results, in the order of the node's outputs. One that nothing reads may be null or
/// left off the end.
struct Outputs : std::vector<Value*> {
  Outputs() = default;
  Outputs(Value* only) : vector{only} {}
  Outputs(std::initializer_list<Value*> all) : vector(all) {}
  Outputs(std::vector<Value*> all) : vector(std::move(all)) {}
};

/// The type with this number in TensorProto.DataType. Throws for one that the IR lacks.
ElementType element_type(int64_t number);

class OnnxNode : public Builder {
 public:
  OnnxNode(Scope& scope, const NodeProto& proto, std::vector<Value*> inputs);

  /// Without the domain: "Conv".
  std::string_view op_type() const;
  /// The model's version of the node's domain.
  int64_t opset() const;
  size_t output_count() const;
  /// Whether the node names this output.
  bool wants(size_t output) const;

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  /// Throws if the input is left out.
  Value* input(size_t index);
  /// Null if the input is left out.
  Value* optional_input(size_t index);
  /// All of them. Throws if there is none, or one is left out.
  std::vector<Value*> inputs();
  /// The elements of an input that is a sequence, which the getters above refuse.
  const std::vector<Value*>& sequence(size_t index);

  // Attributes. Each getter throws for one of another kind, and, without a fallback, for one that
  // is missing.
  bool has_attribute(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  double number(std::string_view name, std::optional<double> fallback = {});
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {});
  /// A missing list is empty.
  Integers integers(std::string_view name);
  Numbers numbers(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  /// A dense or a sparse tensor.
  Tensor tensor(std::string_view name);
  /// An attribute as an index below `rank`, where a negative one counts from the end.
  size_t axis(std::string_view name, std::optional<int64_t> fallback, size_t rank);
  /// Accepts an attribute that cannot change the result.
  void ignore(std::string_view name);
  /// For the getters of other kinds. Null if it is missing.
  const AttributeProto* attribute(std::string_view name);

  // Arguments: the elements of a small input, in row-major order. An input that is left out has
  // none.
  //
  // A row may treat them as known. If only a run can tell, it is given stand-ins (new symbols for
  // Dims, 0, 1, 2... for axes, and otherwise ones), from which the importer learns the types and
  // ranks of the outputs. The row is then called again in the run, with the real arguments and
  // with constant shapes. So a row should ask for no more than it needs, and prefer Dims.
  Dims dims_of(size_t index);
  Integers integers_of(size_t index);
  /// Like `integers_of`, for distinct axes. They are as written, and may be negative.
  Integers axes_of(size_t index);
  Numbers numbers_of(size_t index);
  /// The same, for an input that must be there and have one element.
  Dim dim_of(size_t index);
  int64_t integer_of(size_t index);
  int64_t axis_of(size_t index);
  double number_of(size_t index);
  /// A size of an input as a number, which is likewise a stand-in if the size is symbolic.
  int64_t known(const Dim& size);

  /// The constants of Builder, whose names the attribute getters hide.
  Value* integer_value(const Dim& value) { return Builder::integer(value); }
  Value* integers_value(const Dims& values) { return Builder::integers(values); }
  Value* constant(Tensor tensor) { return graph().add_constant(std::move(tensor)); }

  /// The first output that an operator of the default domain gives for these inputs and this node's
  /// attributes. Those of its inputs that are arguments must be constants.
  Value* delegate(std::string_view op_type, std::vector<Value*> inputs);

  Scope& scope() const { return scope_; }

 private:
  friend class Scope;

  Scope& scope_;
  const NodeProto& proto_;
  std::vector<Value*> inputs_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
  /// The inputs that were read as arguments and are not constants.
  std::vector<size_t> arguments_;
  /// Whether the row was given symbols as stand-ins.
  bool guessed_symbols_ = false;
};

struct Row {
  /// "Conv", or with its domain, "com.microsoft.Attention".
  std::string_view name;
  Outputs (*import)(OnnxNode&);
};

}  // namespace tercel::onnx
