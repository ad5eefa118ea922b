// What the lowerings of products with constant weights share.
#pragma once

#include <memory>

#include "cpu/kernels/product.h"
#include "cpu/lowering.h"

namespace tercel::cpu {

struct PackedWeights {
  PackedColumns columns;
  std::shared_ptr<std::byte> memory;
};

/// Packs a [depth, columns] matrix that lies in `source`, in the best format for it.
PackedWeights pack_weights(const Context& context, const Tensor& source, MatrixView matrix,
                           size_t depth, size_t columns);

/// Whether the epilogue can do what the node's `activation` attribute, if it has one, names.
bool has_epilogue(const Node& node, const Context& context);
/// The node's `clip` and `activation`.
Epilogue epilogue_of(const Node& node, const Context& context);
/// A call's first output, with its inputs 2 and 3 as the bias and the residual.
ProductOutput output_of(const Call& call, Epilogue epilogue);

}  // namespace tercel::cpu
