// Operators that give a tensor another shape, or make a tensor of sizes.
#include <numeric>

#include "ops/family.h"

namespace tercel::ops {
namespace {

void infer_reshape(Inference& node) {
  const Value& x = node.input(0);
  const Dims& shape = node.attributes().dims("shape");
  node.require_equal(product(x.shape), product(shape),
                     fmt::format("to reshape {} to {}, the number of elements", to_string(x.shape),
                                 to_string(shape)));
  node.output(x.type, shape, x.contents);
}

void infer_dimensions(Inference& node) {
  const Dims& values = node.attributes().dims("values");
  node.output(ElementType::Int64, {std::ssize(values)}, values);
}

void dimensions(const Call& call) {
  auto* out = call.outputs[0].as<int64_t>();
  for (const Dim& value : call.attributes.dims("values")) *out++ = value.evaluate(call.symbols);
}

void infer_iota(Inference& node) {
  node.output(ElementType::Int64, node.attributes().dims("shape"));
}

void iota(const Call& call) {
  auto* out = call.outputs[0].as<int64_t>();
  std::iota(out, out + call.outputs[0].size, int64_t{0});
}

}  // namespace

std::vector<Operator> shape_family() {
  return {
      {.name = "Reshape",
       .inputs = {"x"},
       .attributes = {{"shape", Dims()}},
       .infer = infer_reshape,
       .view = true},
      // The values of symbolic sizes in this run.
      {.name = "Dimensions",
       .attributes = {{"values", Dims()}},
       .infer = infer_dimensions,
       .reference = dimensions},
      // 0, 1, 2 and so on.
      {.name = "Iota", .attributes = {{"shape", Dims()}}, .infer = infer_iota, .reference = iota},
  };
}

}  // namespace tercel::ops
