#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace tercel {

/// The most dimensions that a tensor may have.
inline constexpr size_t kMaxRank = 16;

/// What a shape rule works with. A requirement that the shapes cannot settle yet becomes a
/// Constraint, which is checked before each run; so no kernel sees shapes that its rule refused.
class Inference {
 public:
  /// Runs the rule of `op`. Without a graph, the rule may not call `unknown`.
  Inference(const Operator& op, std::span<const Value* const> inputs, const Attributes& attributes,
            Graph* graph);

  const Operator& op() const { return op_; }
  const Attributes& attributes() const { return attributes_; }
  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  const Value& input(size_t index) const { return *inputs_[index]; }
  /// The input's name in the schema.
  std::string_view input_name(size_t index) const;

  /// Each of these passes over an input that is left out.
  void require_type(size_t index, ElementType type) const;
  void require_floating(size_t index) const;
  void require_integer(size_t index) const;
  void require_rank(size_t index, size_t least, size_t most) const;
  void require_shape(size_t index, const Dims& shape);
  void require_broadcasts_to(size_t index, const Dims& shape);
  /// All the inputs from `first` up to `last` have the type of `first`.
  void require_same_type(size_t first, size_t last = SIZE_MAX) const;

  void require_equal(const Dim& actual, const Dim& expected, std::string_view subject);
  void require_at_most(const Dim& actual, const Dim& bound, std::string_view subject);
  /// The shape that NumPy's rules broadcast both to.
  Dims broadcast(const Dims& a, const Dims& b);
  /// A size that depends on the inputs' elements. The rule runs again in each run, with every
  /// input a constant, and must then know it.
  Dim unknown();

  /// Declares the next output. `contents` are kept if it is small enough.
  void output(ElementType type, Dims shape, std::optional<Dims> contents = std::nullopt);

  std::vector<Value> outputs;
  std::vector<Constraint> constraints;
  bool data_dependent = false;

 private:
  void require(Constraint::Relation relation, const Dim& actual, const Dim& bound,
               std::string_view subject);

  const Operator& op_;
  std::span<const Value* const> inputs_;
  const Attributes& attributes_;
  Graph* graph_;
};

/// `axis` as an index, where a negative one counts from the end. Throws if it is out of range.
size_t resolve_axis(int64_t axis, size_t rank);

}  // namespace tercel
