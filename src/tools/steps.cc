#include "tools/steps.h"

#include "base/shape.h"
#include "ir/operator.h"
#include "ops/depthwise_block.h"

namespace tercel::tools {

std::string kernel_name(const Program::Step& step) {
  return step.op->view ? "view" : step.kernel.name;
}

double operation_count(const Program::Step& step, const Call& call) {
  if (call.outputs.empty()) return 0;
  const std::string_view op = step.op->name;
  const auto outputs = static_cast<double>(call.outputs[0].size);
  if (op == "Linear" || op == "MatMul") return 2 * outputs * call.inputs[0].dim(-1);
  if (op == "Attention") return 2 * (call.inputs[0].size + outputs) * call.inputs[1].dim(-2);
  if (op == "DepthwiseBlock") {
    const auto weights = [&](size_t stage) {
      return static_cast<double>(call.inputs[ops::DepthwiseBlock::weight_of(stage)].size);
    };
    const auto pixels = [](const Operand& x) { return element_count(x.shape.first(3)); };
    return 2 * (pixels(call.inputs[0]) * weights(0) +
                pixels(call.outputs[0]) * (weights(1) + weights(2)));
  }
  if (op != "Conv" && op != "ConvTranspose" && op != "FusedConv") return 0;
  const bool transposed =
      op == "FusedConv" ? step.attributes.flag("transposed") : op == "ConvTranspose";
  const size_t filter = element_count(call.inputs[1].shape.subspan(1));
  return 2 * (transposed ? call.inputs[0].size : outputs) * filter;
}

}  // namespace tercel::tools
