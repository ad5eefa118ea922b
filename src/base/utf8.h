#pragma once

#include <string_view>

namespace tercel {

/// Throws "<name> is not valid UTF-8: ..." with the position of the first bad byte.
void require_utf8(std::string_view text, std::string_view name);

/// `text` without the byte order mark that some editors put at the start of a file.
std::string_view without_byte_order_mark(std::string_view text);

}  // namespace tercel
