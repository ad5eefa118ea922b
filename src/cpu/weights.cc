#include "cpu/weights.h"

#include "base/mapped_file.h"

namespace tercel::cpu {
namespace {

// On smaller weights, packing rows costs more than any format saves.
constexpr size_t kLeastSizeForFormats = 128;

std::string activation_of(const Node& node) {
  return node.attributes.find("activation") ? node.attributes.text("activation") : "";
}

}  // namespace

PackedWeights pack_weights(const Context& context, const Tensor& source, MatrixView matrix,
                           size_t depth, size_t columns) {
  const bool large = std::min(depth, columns) >= kLeastSizeForFormats;
  PackedWeights packed{
      PackedColumns(large ? *context.set.weights : *context.set.float32, depth, columns)};
  packed.memory = context.weights.allocate(packed.columns.bytes());
  packed.columns.pack_weights(
      matrix, packed.memory.get(), context.threads, [&](size_t first, size_t count) {
        if (matrix.row_stride != 1) return;
        evict_mapped(source.owner(),
                     std::as_bytes(std::span(matrix.from(0, first).data, count * depth)));
      });
  evict_mapped(source.owner(), source.bytes());
  return packed;
}

bool has_epilogue(const Node& node, const Context& context) {
  const std::string activation = activation_of(node);
  return activation.empty() || context.set.rows->unary(activation) != nullptr;
}

Epilogue epilogue_of(const Node& node, const Context& context) {
  Epilogue epilogue;
  const std::string activation = activation_of(node);
  if (node.attributes.find("clip") && !node.attributes.numbers("clip").empty()) {
    epilogue.lower = static_cast<float>(node.attributes.numbers("clip")[0]);
    epilogue.upper = static_cast<float>(node.attributes.numbers("clip")[1]);
  } else if (activation == "Relu") {
    return {.lower = 0};
  }
  epilogue.function = context.set.rows->unary(activation);
  return epilogue;
}

ProductOutput output_of(const Call& call, Epilogue epilogue) {
  epilogue.bias = call.inputs[2].as<float>();
  epilogue.residual = call.inputs.size() > 3 ? call.inputs[3].as<float>() : nullptr;
  return {call.outputs[0].as<float>(), call.outputs[0].dim(-1), epilogue};
}

}  // namespace tercel::cpu
