// What the file of an operator family needs. Each family lists its operators at its end.
#pragma once

#include <vector>

#include "base/error.h"
#include "base/shape.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ir/inference.h"
#include "ir/operator.h"
#include "ops/reference.h"

namespace tercel::ops {

std::vector<Operator> attention_family();
std::vector<Operator> elementwise_family();
std::vector<Operator> indexing_family();
std::vector<Operator> matrix_family();
std::vector<Operator> normalization_family();
std::vector<Operator> shape_family();

}  // namespace tercel::ops
