#include "base/utf8.h"

#include <utf8proc.h>

#include "base/error.h"

namespace tercel {

void require_utf8(std::string_view text, std::string_view name) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (size_t position = 0; position < text.size();) {
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t length =
        bytes[position] < 0x80
            ? 1
            : utf8proc_iterate(bytes + position, text.size() - position, &code_point);
    if (length < 0)
      fail(ErrorCode::InvalidArgument, "{} is not valid UTF-8: 0x{:02X} at byte {}", name,
           bytes[position], position);
    position += length;
  }
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace tercel
