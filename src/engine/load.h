#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace tercel {

namespace hub {
class ModelFiles;
}

/// What `import_checkpoint` gives, or the graph of the model's ONNX file if the model was given as
/// that file, has no safetensors, or is of an architecture that `import_checkpoint` refuses.
Graph load_graph(const hub::ModelFiles& files, FunctionRef<Graph()> import_checkpoint);

}  // namespace tercel
