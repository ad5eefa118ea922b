// The IR: a list of nodes in execution order, each defining values that later nodes read.
// Importers and passes add nodes through a Builder, which gives every value its type and shape.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/dim.h"
#include "tercel/tensor.h"

namespace tercel {

struct Node;
struct Operator;
class OperatorSet;

/// Integer tensors of at most this many elements can have symbolic contents.
inline constexpr size_t kMaxContents = 32;

struct Value {
  std::string name;
  ElementType type = ElementType::Float32;
  Dims shape;
  /// The elements of a constant. A large one may be a view into a file, and not aligned.
  std::optional<Tensor> constant;
  /// The elements of a small integer or bool tensor, where the input shapes decide them.
  std::optional<Dims> contents;
  /// Null for inputs and constants.
  Node* producer = nullptr;
  /// One entry for each time that a node reads it.
  std::vector<Node*> readers;

  size_t rank() const { return shape.size(); }
};

/// A value that is outside any graph.
Value constant_value(Tensor tensor);

/// A condition on sizes that only the inputs of a run can settle.
struct Constraint {
  enum class Relation : uint8_t { Equal, AtMost, EqualOrOne };

  Relation relation;
  Dim actual;
  Dim bound;
  /// What `actual` is, such as "the sequence length".
  std::string subject;

  /// Throws unless it holds.
  void check(std::span<const int64_t> symbols) const;
};

struct Node {
  const Operator* op = nullptr;
  /// From the model's file, where it has one.
  std::string name;
  Attributes attributes;
  /// Null for an optional input that is left out.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<Constraint> constraints;
  /// Whether the output shapes depend on the inputs' elements, and so are late symbols.
  bool data_dependent = false;
  std::list<Node>::iterator position;

  bool is(std::string_view operator_name) const;
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  /// "MatMul 'name'", for messages.
  std::string description() const;
};

struct Symbol {
  std::string name;
  /// The expression that this symbol abbreviates, over earlier symbols.
  std::optional<Dim> definition;
  /// Whether it is known only in the course of a run, rather than from the input shapes.
  bool late = false;
};

struct GraphOutput {
  std::string name;
  Value* value;
};

class Graph {
 public:
  explicit Graph(const OperatorSet& operators) : operators_(&operators) {}
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): a deque allocates
  Graph& operator=(Graph&&) = default;

  const OperatorSet& operators() const { return *operators_; }
  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  const std::list<Node>& nodes() const { return nodes_; }
  std::list<Node>& nodes() { return nodes_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  const std::vector<Constraint>& constraints() const { return constraints_; }

  /// The symbol of that name, made on first use. An input's shape must bind it.
  Dim symbol(const std::string& name);
  /// A new symbol for a size that a node finds in the course of a run.
  Dim late_symbol();
  /// `dim`, or a symbol that stands for it if it has grown too large to carry around.
  Dim abbreviated(const Dim& dim);
  bool is_late(const Dim& dim) const;

  /// Each dimension is a constant or a bare symbol.
  Value* add_input(std::string name, ElementType type, Dims shape);
  Value* add_constant(Tensor tensor, std::string name = {});
  void add_output(std::string name, Value* value);
  /// A condition on the inputs that no single node states.
  void add_constraint(Constraint constraint) { constraints_.push_back(std::move(constraint)); }
  bool is_output(const Value* value) const;

  /// Makes every reader of `old`, and every graph output that it is, read `replacement`.
  void replace(Value* old, Value* replacement);
  /// Removes `node` if nothing reads it, then whatever only it read. A data-dependent node stays,
  /// since other nodes may use the sizes that it finds.
  void remove_if_dead(Node& node);
  void remove_dead_nodes();

 private:
  friend class Builder;

  Dim add_symbol(Symbol symbol);

  const OperatorSet* operators_;
  std::deque<Value> values_;
  std::list<Node> nodes_;
  std::vector<Value*> inputs_;
  std::vector<GraphOutput> outputs_;
  std::vector<Symbol> symbols_;
  std::map<std::string, Dim> symbols_by_text_;
  std::vector<Constraint> constraints_;
};

}  // namespace tercel
