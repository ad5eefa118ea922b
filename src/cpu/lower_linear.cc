#include "base/error.h"
#include "base/shape.h"
#include "cpu/weights.h"

namespace tercel::cpu {
namespace {

bool accepts_linear(const Node& node, const Context& context) {
  return node.is("Linear") && node.input(0)->type == ElementType::Float32 &&
         node.input(1)->constant && has_epilogue(node, context);
}

Kernel compile_linear(const Node& node, const Context& context) {
  const Tensor& weight = *node.input(1)->constant;
  const bool transposed = node.attributes.flag("transposed");
  const size_t depth = weight.shape()[transposed ? 1 : 0];
  const size_t columns = weight.shape()[transposed ? 0 : 1];
  const auto* elements = static_cast<const float*>(weight.data());
  const PackedWeights packed = pack_weights(
      context, weight, transposed ? MatrixView{elements, 1, depth} : MatrixView{elements, columns},
      depth, columns);

  const auto product = [packed](const Call& call) {
    return Product(packed.columns,
                   element_count(call.inputs[0].shape.first(call.inputs[0].rank() - 1)),
                   call.threads);
  };
  return {.name = fmt::format("product, {}, {}", packed.columns.format().name, context.set.name),
          .run =
              [product, depth, epilogue = epilogue_of(node, context)](const Call& call) {
                product(call).run(call.inputs[0].as<float>(), depth, output_of(call, epilogue),
                                  call.scratch);
              },
          .scratch = [product](const Call& call) { return product(call).scratch_bytes(); },
          .packed_inputs = {1}};
}

}  // namespace

std::vector<Lowering> linear_lowerings() { return {{accepts_linear, compile_linear}}; }

}  // namespace tercel::cpu
