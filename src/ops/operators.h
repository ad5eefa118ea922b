#pragma once

#include "ir/graph.h"

namespace tercel {

/// Every operator of the IR.
const OperatorSet& operators();

}  // namespace tercel
