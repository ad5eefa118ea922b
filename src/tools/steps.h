// How reports describe the steps of a Program.
#pragma once

#include <string>

#include "runtime/program.h"

namespace tercel::tools {

/// The name of the step's kernel, or "view".
std::string kernel_name(const Program::Step& step);

/// The multiplications and additions in the definition of a product, a convolution or attention.
/// It is 0 for other operators.
double operation_count(const Program::Step& step, const Call& call);

}  // namespace tercel::tools
