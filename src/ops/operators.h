#pragma once

#include "ir/graph.h"

namespace tercel {

/// Every operator of the IR.
const OperatorSet& operators();

/// Whether the output's elements each come from the inputs' at the same, broadcast, position.
bool is_elementwise(const Operator& op);

}  // namespace tercel
