#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace tercel {

class Builder;
class Inference;
struct Call;

/// An operator: its schema, its shape rule, and a reference or a decomposition that says what it
/// computes. That is the fallback of every back end and the oracle of every test.
struct Operator {
  std::string_view name;
  /// The inputs' names. One that ends in '?' is optional; a last one that ends in '*' repeats.
  std::vector<std::string_view> inputs;
  /// Every attribute, with its default.
  Attributes attributes;
  /// Checks the inputs and declares the outputs.
  void (*infer)(Inference&) = nullptr;
  /// Computes the outputs plainly. It may assume all that `infer` required.
  void (*reference)(const Call&) = nullptr;
  /// Builds the outputs from simpler operators.
  std::vector<Value*> (*decompose)(Builder&, const Node&) = nullptr;

  /// The two inputs may swap places.
  bool commutative = false;
  /// The output is the first input's elements in another shape, so it needs no kernel.
  bool view = false;
  /// The first input is only copied from, so it need not be aligned.
  bool copies_bytes = false;
  /// Its kernel finds the outputs' sizes as it computes them, and leaves them in `Call::results`.
  bool makes_outputs = false;
};

class OperatorSet {
 public:
  void add(Operator op) { by_name_.emplace(op.name, std::move(op)); }
  /// Throws if there is none of that name.
  const Operator& get(std::string_view name) const;

 private:
  std::map<std::string_view, Operator> by_name_;
};

}  // namespace tercel
