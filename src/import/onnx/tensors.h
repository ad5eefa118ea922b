#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "base/mapped_file.h"
#include "import/onnx/proto.h"
#include "tercel/tensor.h"

namespace tercel::onnx {

/// Gives the path of a file from its name within the model's folder, or throws.
using FindFile = std::function<std::filesystem::path(const std::string& name)>;

/// Decodes the tensors of one file. Raw elements stay where they are, in it or in its external
/// data. Safe to share between threads.
class TensorReader {
 public:
  TensorReader(const std::filesystem::path& path, FindFile find_file);

  std::string_view file() const { return file_.text(); }
  Tensor read(const TensorMessage& message) const;

 private:
  struct Fields;

  Tensor read_dense(std::string_view message) const;
  Tensor read_sparse(std::string_view message) const;
  Tensor read_external(const Fields& fields) const;
  const MappedFile& open(std::string_view location) const;

  std::filesystem::path path_;
  MappedFile file_;
  FindFile find_file_;
  mutable std::mutex mutex_;
  mutable std::map<std::string_view, MappedFile> external_;
};

/// Reads a file that holds one TensorProto, as those of ONNX's test data do.
Tensor read_tensor_file(const std::filesystem::path& path);

}  // namespace tercel::onnx
