#include "ops/window.h"

#include "ops/family.h"

namespace tercel::ops {
namespace {

Integers checked(std::span<const int64_t> sizes, size_t rank, std::string_view name) {
  if (sizes.empty()) return Integers(rank, 1);
  bool valid = sizes.size() == rank;
  for (const int64_t size : sizes) valid &= size > 0 && size < 1 << 20;
  if (!valid) {
    fail(ErrorCode::InvalidArgument, "the {} must be {} sizes from 1 to 2^20, got {}", name, rank,
         to_string(sizes));
  }
  return {sizes.begin(), sizes.end()};
}

}  // namespace

Window::Window(const Attributes& attributes, std::span<const int64_t> kernel)
    : kernel(checked(kernel, kernel.size(), "kernel")),
      strides(checked(attributes.integers("strides"), kernel.size(), "strides")),
      dilations(checked(attributes.integers("dilations"), kernel.size(), "dilations")),
      pads(attributes.dims("pads")) {
  if (pads.empty()) pads.resize(2 * kernel.size());
  if (pads.size() != 2 * kernel.size()) {
    fail(ErrorCode::InvalidArgument, "there must be {} pads, got {}", 2 * kernel.size(),
         to_string(pads));
  }
}

Dims Window::slide(Inference& node, bool ceil) const {
  const size_t rank = kernel.size();
  node.require_rank(0, rank + 2, rank + 2);
  Dims sizes;
  for (size_t i = 0; i < rank; ++i) {
    const Dim& input = node.input(0).shape[i + 1];
    for (const Dim& pad : {pads[i], pads[rank + i]}) {
      node.require_at_most(pad * -1, 0, "the negative of a pad");
      node.require_at_most(pad, 1 << 20, "a pad");
    }
    const Dim reach = (kernel[i] - 1) * dilations[i] + 1;
    const Dim padded = input + pads[i] + pads[rank + i] + (ceil ? strides[i] - 1 : 0);
    node.require_at_most(reach, padded, "the window, to fit in the padded input,");
    const Dim size = floor_divide(padded - reach, strides[i]) + 1;
    sizes.push_back(ceil ? min(size, ceil_divide(input + pads[i], strides[i])) : size);
  }
  return sizes;
}

Dims Window::spread(Inference& node) const {
  const size_t rank = kernel.size();
  node.require_rank(0, rank + 2, rank + 2);
  Dims sizes;
  for (size_t i = 0; i < rank; ++i) {
    sizes.push_back((node.input(0).shape[i + 1] - 1) * strides[i] + (kernel[i] - 1) * dilations[i] +
                    1 - pads[i] - pads[rank + i]);
  }
  return sizes;
}

WindowAxis Window::axis(const Call& call, size_t i) const {
  return {call.inputs[0].shape[i + 1],
          call.outputs[0].shape[i + 1],
          kernel[i],
          strides[i],
          dilations[i],
          pads[i].evaluate(call.symbols),
          pads[kernel.size() + i].evaluate(call.symbols)};
}

std::vector<WindowAxis> Window::axes(const Call& call) const {
  std::vector<WindowAxis> all(kernel.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = axis(call, i);
  return all;
}

}  // namespace tercel::ops
