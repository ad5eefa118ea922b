#pragma once

#include <string_view>

namespace tercel {

/// Such as "1.2.3".
std::string_view version();

}  // namespace tercel
