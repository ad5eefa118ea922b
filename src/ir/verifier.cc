#include "ir/verifier.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "ir/inference.h"

namespace tercel {
namespace {

// Two symbolic sizes may be spelt differently and still be equal in every run.
bool may_match(const Value& a, const Value& b) {
  return a.type == b.type && std::ranges::equal(a.shape, b.shape, [](const Dim& x, const Dim& y) {
           return x == y || !x.constant() || !y.constant();
         });
}

void verify_outputs(const Node& node) {
  for (const Value* output : node.outputs) {
    if (output->producer != &node) fail(ErrorCode::Internal, "an output names another producer");
  }
  if (node.data_dependent) return;
  const Inference inference(*node.op, node.inputs, node.attributes, nullptr);
  if (!std::ranges::equal(inference.outputs, node.outputs,
                          [](const Value& a, const Value* b) { return may_match(a, *b); })) {
    fail(ErrorCode::Internal, "the outputs are not those that the inputs give");
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::unordered_map<const Value*, std::vector<const Node*>> readers;
  for (const Value* input : graph.inputs()) readers[input];
  const auto defined = [&](const Value* value) {
    return value->constant || readers.contains(value);
  };

  for (const Node& node : graph.nodes()) {
    try {
      for (const Value* input : node.inputs) {
        if (input == nullptr) continue;
        if (!defined(input))
          fail(ErrorCode::Internal, "'{}' is read before it is defined", input->name);
        readers[input].push_back(&node);
      }
      verify_outputs(node);
    } catch (const Error& error) {
      rethrow_in(node.description(), error);
    }
    for (const Value* output : node.outputs) readers[output];
  }
  for (const auto& [name, value] : graph.outputs()) {
    if (!defined(value)) fail(ErrorCode::Internal, "output '{}' is not defined", name);
  }
  for (auto& [value, actual] : readers) {
    std::vector<const Node*> listed(value->readers.begin(), value->readers.end());
    std::ranges::sort(listed);
    std::ranges::sort(actual);
    if (listed != actual) fail(ErrorCode::Internal, "'{}' lists the wrong readers", value->name);
  }
}

}  // namespace tercel
