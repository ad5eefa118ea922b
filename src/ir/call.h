#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

class Attributes;

/// A tensor in the course of a run.
struct Operand {
  ElementType type = ElementType::Float32;
  std::span<const int64_t> shape;
  size_t size = 0;
  void* data = nullptr;
  /// False for an optional input that is left out.
  bool present = false;

  static Operand of(const Tensor& tensor) {
    return {tensor.type(), tensor.shape(), tensor.size(), const_cast<void*>(tensor.data()), true};
  }

  size_t rank() const { return shape.size(); }
  /// A negative axis counts from the end.
  size_t dim(int64_t axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// One execution of a node. The outputs have their shapes and memory, and undefined contents.
struct Call {
  /// One for each input of the schema, or more if the last repeats.
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  const Attributes& attributes;
  std::span<const int64_t> symbols;
  size_t threads = 1;
  /// Aligned memory of the size that the kernel asked for.
  std::byte* scratch = nullptr;
  /// Set in place of `outputs` for an operator that makes its own.
  std::vector<Tensor>* results = nullptr;
};

}  // namespace tercel
