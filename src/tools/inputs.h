#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tercel/tensor_files.h"

namespace tercel::tools {

struct Input {
  std::string name;
  Tensor tensor;
  /// Empty if it was generated.
  std::filesystem::path file;
};

/// What becomes of an input that has no file.
enum class Missing : uint8_t {
  Refuse,
  /// Floats are drawn from the standard normal distribution. Other elements are 0 or 1, which
  /// suits any index, and all 1 if the name has "mask" in it. A first axis defaults to size 1.
  Generate,
};

/// A tensor for each of `inputs`, in their order. Types and shapes are left for a run to check.
std::vector<Input> make_inputs(const std::vector<TensorInfo>& inputs, const InputSources& sources,
                               Missing missing);

/// What no output may overwrite.
std::vector<std::filesystem::path> files_read(const std::string& model,
                                              const std::vector<Input>& inputs);

TensorInfo info_of(const std::string& name, const Tensor& tensor);

}  // namespace tercel::tools
