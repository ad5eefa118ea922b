#pragma once

#include <optional>
#include <string_view>

#include "tercel/tensor.h"

namespace tercel {

/// The inverse of `name_of`.
std::optional<ElementType> find_element_type(std::string_view name);

bool is_floating(ElementType type);
bool is_integer(ElementType type);

}  // namespace tercel
