#include "model_command.h"

namespace tercel::cli {

void ModelArguments::add_to(Command command) {
  command.text("MODEL", "", model, "An ONNX file, a folder or a Hugging Face name").required();
  command.engine_options(engine);
  command.json_flag(json);
}

void ModelArguments::add_inputs_to(Command command) {
  command.texts("--input", "NAME=FILE...", inputs.files,
                "An input as .npy, as ONNX .pb, or as numbers in text");
  command.texts("--shape", "NAME=SHAPE...", inputs.shapes,
                "The shape of an input (x=1x3x224x224), or one size (batch=8)");
}

Record record_of(const TensorInfo& tensor) {
  return {
      {"name", tensor.name}, {"type", std::string(name_of(tensor.type))}, {"shape", tensor.shape}};
}

}  // namespace tercel::cli
