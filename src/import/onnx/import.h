// Builds an ONNX model into the IR.
#pragma once

#include <filesystem>
#include <optional>

#include "ir/graph.h"

namespace tercel::hub {
class ModelFiles;
}

namespace tercel::onnx {

/// Whether the model was given as one file, which is not one that stands for its folder, such as
/// config.json.
bool names_onnx_file(const hub::ModelFiles& files);

/// The file that the model was given as, or else its model.onnx or onnx/model.onnx, or else the
/// only .onnx file of its folder. The name is within the model.
std::optional<std::string> find_model_file(const hub::ModelFiles& files);

/// `file` is a name within the model.
Graph import_model(const hub::ModelFiles& files, const std::string& file);

}  // namespace tercel::onnx
