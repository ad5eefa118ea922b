// The parts of ONNX's messages that inference needs. Texts and tensors are views into the file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

namespace tercel::onnx {

/// How deep subgraphs and function calls may nest.
inline constexpr size_t kMaxNesting = 32;

struct GraphProto;

/// A TensorProto or a SparseTensorProto, still encoded.
struct TensorMessage {
  std::string_view name;
  std::string_view bytes;
  bool sparse = false;
};

struct AttributeProto {
  enum class Kind : uint8_t {
    Other,
    Number,
    Integer,
    Text,
    Tensor,
    Graph,
    Numbers,
    Integers,
    Texts
  };

  std::string_view name;
  /// In a function's body: the attribute of the call that this one stands for.
  std::string_view reference;
  Kind kind = Kind::Other;
  double number = 0;
  int64_t integer = 0;
  std::string_view text;
  TensorMessage tensor;
  std::shared_ptr<const GraphProto> graph;
  std::vector<double> numbers;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
};

struct NodeProto {
  /// That of its first output if the file gives none.
  std::string_view name;
  /// Empty for the default domain.
  std::string_view domain;
  std::string_view op_type;
  std::string_view overload;
  /// An empty name is an input that is left out, or an output that nothing reads.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  struct Dimension {
    std::optional<int64_t> size;
    std::string_view name;
  };

  std::string_view name;
  /// What it is if not a tensor: "a sequence".
  std::string_view other_kind;
  /// A number of TensorProto.DataType, or 0.
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  /// Only those that the outputs need, and each after those that it reads.
  std::vector<NodeProto> nodes;
  /// Only those that are read.
  std::vector<TensorMessage> initializers;
  /// Without those that have an initializer.
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  /// The names that it takes from the graphs around it.
  std::vector<std::string_view> captures;
};

/// Versions by domain.
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionProto>
      functions;

  /// The function that a node calls, or null.
  const FunctionProto* function_of(const NodeProto& node) const;
};

/// Throws for bytes that are no ModelProto, a name with two definitions, and a cycle.
ModelProto parse_model(std::string_view bytes);

/// Gives a graph that is as the file has it the form that GraphProto describes.
void put_in_order(GraphProto& graph);

}  // namespace tercel::onnx
