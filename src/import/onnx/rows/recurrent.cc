// LSTM, GRU and RNN, which the IR has with time on the first axis.
#include <cmath>

#include "import/onnx/term.h"

namespace tercel::onnx {
namespace {

Outputs recurrent(OnnxNode& node) {
  std::string activations;
  for (const std::string& name : node.texts("activations")) activations += name + " ";
  Attributes attributes{{"direction", node.text("direction", "forward")},
                        {"activations", activations},
                        {"alphas", node.numbers("activation_alpha")},
                        {"betas", node.numbers("activation_beta")},
                        {"clip", node.number("clip", HUGE_VAL)}};
  for (const char* name : {"input_forget", "linear_before_reset"}) {
    if (node.has_attribute(name)) attributes.set(name, node.integer(name));
  }
  node.ignore("hidden_size");  // The weights' shapes say it.

  const bool batch_first = node.flag("layout");
  std::vector<Value*> inputs;
  for (size_t i = 0; i < node.input_count(); ++i) {
    Value* input = node.optional_input(i);
    const bool has_batch = i == 0 || i == 5 || i == 6;
    inputs.push_back(input && has_batch && batch_first ? Term(node, input).move_axis(0, 1).value()
                                                       : input);
  }
  Outputs outputs = node.add_node(node.op_type(), inputs, attributes).outputs;
  for (size_t i = 0; batch_first && i < outputs.size(); ++i) {
    outputs[i] = Term(node, outputs[i]).move_axis(-2, 0).value();
  }
  return outputs;
}

}  // namespace

std::vector<Row> recurrent_rows() {
  return {
      {"GRU", recurrent},
      {"LSTM", recurrent},
      {"RNN", recurrent},
  };
}

}  // namespace tercel::onnx
