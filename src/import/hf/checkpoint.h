#pragma once

#include <map>
#include <string>

#include "tercel/tensor.h"

namespace tercel::hub {
class ModelFiles;
}

namespace tercel::hf {

/// A model's weights by name, with or without the prefix that transformers puts before the names
/// of a base model that has a head.
class Checkpoint {
 public:
  Checkpoint(const hub::ModelFiles& files, const std::string& base_prefix);

  bool has(const std::string& name) const { return tensors_.contains(name); }
  /// Throws unless there is a floating-point weight of that name and shape.
  const Tensor& get(const std::string& name, const Shape& shape) const;
  /// Throws if a weight's name starts with `prefix`.
  void expect_none(const std::string& prefix) const;

 private:
  std::string model_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace tercel::hf
