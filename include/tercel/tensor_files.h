// A model's inputs and outputs as files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tercel/model.h"

namespace tercel {

/// Where a model's inputs come from. "NAME=" may be left out if the model has one input.
struct InputSources {
  /// Each is "NAME=FILE": NumPy's .npy, an ONNX TensorProto as .pb, or else numbers as text.
  std::vector<std::string> files;
  /// Each is "NAME=1x3x224x224" for an input, or "NAME=8" for a size such as "batch". They shape
  /// text and generated inputs.
  std::vector<std::string> shapes;
};

struct FileRun {
  struct Output {
    TensorInfo tensor;
    std::filesystem::path file;
  };

  double load_seconds = 0;
  double predict_seconds = 0;
  std::vector<Output> outputs;
};

/// Runs a model once, and writes each output to a .npy file in `folder`, which is made if need be.
/// A file is named after its output, as far as that is safe and distinct. No input is overwritten.
FileRun run_files(const std::string& model, const InputSources& sources,
                  const std::filesystem::path& folder, const Options& options = {});

}  // namespace tercel
