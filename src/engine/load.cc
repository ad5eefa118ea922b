#include "engine/load.h"

#include "base/error.h"
#include "engine/compile.h"
#include "hub/model_files.h"
#include "import/hf/import.h"
#include "import/onnx/import.h"

namespace tercel {

Graph load_graph(const hub::ModelFiles& files, FunctionRef<Graph()> import_checkpoint) {
  std::optional<std::string> export_file;
  if (onnx::names_onnx_file(files)) {
    export_file = onnx::find_model_file(files);
  } else {
    try {
      return import_checkpoint();
    } catch (const Error& error) {
      // An export stands in for safetensors that are missing, or of an unknown architecture.
      if (error.code() != ErrorCode::NotFound && error.code() != ErrorCode::Unsupported) throw;
      export_file = onnx::find_model_file(files);
      if (!export_file) throw;
    }
  }
  return onnx::import_model(files, *export_file);
}

Graph load_graph(const std::string& model) {
  const hub::ModelFiles files(model);
  return load_graph(
      files, [&] { return hf::import_model(files, hf::Head::Declared, hf::Layout::Padded).graph; });
}

}  // namespace tercel
