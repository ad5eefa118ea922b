#include "base/error.h"
#include "base/mapped_file.h"
#include "base/shape.h"
#include "cpu/kernels/product.h"
#include "cpu/lowering.h"

namespace tercel::cpu {
namespace {

// On smaller weights, packing rows costs more than any format saves.
constexpr size_t kLeastSizeForFormats = 128;

bool accepts_linear(const Node& node, const Context& context) {
  if (!node.is("Linear") || !node.input(1)->constant) return false;
  const std::string& activation = node.attributes.text("activation");
  return activation.empty() || context.set.rows->unary(activation) != nullptr;
}

Kernel compile_linear(const Node& node, const Context& context) {
  const Tensor& weight = *node.input(1)->constant;
  const bool transposed = node.attributes.flag("transposed");
  const size_t depth = weight.shape()[transposed ? 1 : 0];
  const size_t columns = weight.shape()[transposed ? 0 : 1];
  const auto* elements = static_cast<const float*>(weight.data());

  const bool large = std::min(depth, columns) >= kLeastSizeForFormats;
  PackedColumns packed(large ? *context.set.weights : *context.set.float32, depth, columns);
  const std::shared_ptr<std::byte> memory = context.weights.allocate(packed.bytes());
  packed.pack_weights(transposed ? MatrixView{elements, 1, depth} : MatrixView{elements, columns},
                      memory.get(), context.threads, [&](size_t first, size_t count) {
                        if (!transposed) return;
                        const size_t column_bytes = depth * sizeof(float);
                        evict_mapped(weight.owner(), weight.bytes().subspan(first * column_bytes,
                                                                            count * column_bytes));
                      });
  evict_mapped(weight.owner(), weight.bytes());

  Epilogue activation;
  if (const std::string& name = node.attributes.text("activation"); name == "Relu") {
    activation.lower = 0;
  } else {
    activation.function = context.set.rows->unary(name);
  }

  const auto product = [packed](const Call& call) {
    return Product(packed, element_count(call.inputs[0].shape.first(call.inputs[0].rank() - 1)),
                   call.threads);
  };
  return {.name = fmt::format("product, {}, {}", packed.format().name, context.set.name),
          .run =
              [product, activation, memory, depth, columns](const Call& call) {
                ProductOutput output{call.outputs[0].as<float>(), columns, activation};
                output.epilogue.bias = call.inputs[2].as<float>();
                output.epilogue.residual = call.inputs[3].as<float>();
                product(call).run(call.inputs[0].as<float>(), depth, output, call.scratch);
              },
          .scratch = [product](const Call& call) { return product(call).scratch_bytes(); },
          .packed_inputs = {1}};
}

}  // namespace

std::vector<Lowering> linear_lowerings() { return {{accepts_linear, compile_linear}}; }

}  // namespace tercel::cpu
