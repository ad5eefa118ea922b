// The operator Elementwise, which holds a program of element-wise operators:
//
//     y = Elementwise(x, scale, shift, program="Mul 0 1; Add 3 2; Clip 4 0 6")
//
// A link is an operator's name, its operands' numbers and its attributes' values in order. The
// inputs are numbered first, and then the links' results. The last result is the output.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/operator.h"

namespace tercel::ops {

struct Link {
  const Operator* op;
  std::vector<size_t> operands;
  Attributes attributes;
};

std::string program_of(std::span<const Link> links);

/// The links of an Elementwise node, the one link of another element-wise node, or none.
std::vector<Link> links_of(const Node& node);

/// The types of the inputs and then of the links' results. Throws if an operator refuses one.
std::vector<ElementType> value_types(std::span<const Link> links, std::vector<ElementType> inputs);

}  // namespace tercel::ops
