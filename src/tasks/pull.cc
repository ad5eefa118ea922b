#include "tercel/pull.h"

#include "hub/model_files.h"
#include "import/onnx/import.h"
#include "tercel/model.h"
#include "tercel/tokenizer.h"

namespace tercel {

std::filesystem::path pull(const std::string& model) {
  // Loading fetches exactly the files that a later load will ask for.
  const Model loaded(model);
  const hub::ModelFiles files(model);
  if (files.find("tokenizer.json") || files.find("vocab.txt")) const Tokenizer tokenizer(model);
  const auto config = files.find("config.json");
  return (config ? *config : files.require(onnx::find_model_file(files).value())).parent_path();
}

}  // namespace tercel
