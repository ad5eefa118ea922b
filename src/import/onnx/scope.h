// The walk over an ONNX graph: names, rows, function calls and folding.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "import/onnx/node.h"
#include "import/onnx/proto.h"
#include "import/onnx/tensors.h"

namespace tercel::onnx {

/// A parsed file. Whatever is imported later, in the course of a run, keeps it alive.
struct Document {
  Document(const std::filesystem::path& path, FindFile find_file)
      : tensors(path, std::move(find_file)) {}

  TensorReader tensors;
  ModelProto model;
};

/// What all the scopes of one import share.
struct Import {
  std::shared_ptr<const Document> document;
  size_t nodes_imported = 0;
  /// Set before the error that a rank depends on a symbolic size.
  bool needs_constant_shapes = false;
  /// Values of no graph: those that rows were tried on, and those that stand for sequences.
  std::deque<Value> stand_ins;
  std::unordered_map<const Value*, std::vector<Value*>> sequences;
};

/// The names of one ONNX graph, or of one call of a function.
class Scope {
 public:
  Scope(Import& import, Graph& graph, const Opsets& opsets)
      : import_(import), graph_(graph), opsets_(opsets) {}

  /// A scope with no names yet, for a subgraph of one of this scope's nodes.
  Scope inner(Graph& graph) const;

  Import& import() const { return import_; }
  Graph& graph() const { return graph_; }
  int64_t opset(std::string_view domain) const;

  /// A null value is an input that the caller of a function left out.
  void define(std::string_view name, Value* value);
  Value* find(std::string_view name) const;
  /// `value` itself. Throws if it stands for a sequence.
  Value* tensor(Value* value) const;

  /// Adds the nodes, and returns the outputs. The inputs and captures must be defined. Nothing may
  /// remove dead nodes from the graph until its last scope is done.
  std::vector<Value*> import_graph(const GraphProto& proto);
  /// The outputs of a node that has a row.
  Outputs import_node(const NodeProto& proto, const std::vector<Value*>& inputs);
  /// The stand-in for a size that only a run knows.
  Dim guess_size() const;
  /// Called before a row is given a stand-in that is a plain number. It may start the row again.
  void allow_guess() const;

 private:
  void add(const NodeProto& written);
  NodeProto with_arguments(const NodeProto& proto) const;
  Outputs call(const FunctionProto& function, const NodeProto& proto,
               const std::vector<Value*>& inputs);
  Outputs try_row(OnnxNode& node);
  Outputs try_guessing(std::optional<OnnxNode>& node, const std::vector<Value*>& inputs);
  /// Values like `inputs`, with new symbols for their symbolic sizes, or for all of the first's.
  std::vector<Value*> vague(std::vector<Value*> inputs, bool all_of_first);
  /// Adds a node that imports `node` in each run, in place of the `guesses` that its row gave.
  Outputs defer(const OnnxNode& node, const std::vector<Value*>& inputs, const Outputs& guesses,
                size_t first_guessed_symbol);

  Import& import_;
  Graph& graph_;
  const Opsets& opsets_;
  size_t depth_ = 0;
  bool guessing_ = false;
  /// Within a function: the attributes of the call, and then the function's defaults.
  const std::vector<AttributeProto>* arguments_ = nullptr;
  std::unordered_map<std::string_view, Value*> values_;
};

}  // namespace tercel::onnx
