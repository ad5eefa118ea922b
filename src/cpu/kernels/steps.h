// Element-wise operators on contiguous runs of any element type.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

#include "cpu/kernels/rows.h"
#include "tercel/tensor.h"

namespace tercel::cpu {

using StepOperands = std::array<const void*, 3>;
/// `out` overlaps none of the operands.
using StepKernel = std::function<void(const StepOperands& in, void* out, size_t count)>;

/// The kernel of the operator of that name, or none. `type` is its last operand's, and `parameters`
/// are its numeric attributes in order.
StepKernel step_kernel(const RowKernels& rows, std::string_view op, ElementType type,
                       ElementType result, std::array<float, 2> parameters);

}  // namespace tercel::cpu
