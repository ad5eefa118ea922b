#pragma once

#include <cstddef>
#include <memory>

#include "cpu/kernels/instruction_sets.h"
#include "runtime/backend.h"

namespace tercel::cpu {

/// The tuned kernels of one instruction set. `threads` is the most that compiling may use.
std::unique_ptr<Backend> make_backend(const InstructionSet& set, size_t threads);

}  // namespace tercel::cpu
