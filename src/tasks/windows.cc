#include "tasks/windows.h"

#include <algorithm>
#include <cstdint>

#include "base/shape.h"

namespace tercel {

Windows::Windows(size_t tokens, size_t room, size_t overlap, size_t longest_span)
    : tokens_(tokens), room_(room), longest_span_(longest_span) {
  if (overlap >= room) overlap = std::clamp(longest_span - 1, room / 2, room - 1);
  step_ = room - overlap;
}

size_t Windows::size() const { return 1 + divide_up(tokens_ - std::min(tokens_, room_), step_); }

TokenRange Windows::operator[](size_t index) const {
  return {index * step_, std::min(tokens_, index * step_ + room_)};
}

bool Windows::judges(size_t index, TokenRange span) const {
  const size_t own = margin(index, span);
  return (index == 0 || margin(index - 1, span) <= own) &&
         (index + 1 == size() || margin(index + 1, span) <= own);
}

size_t Windows::margin(size_t index, TokenRange span) const {
  const TokenRange window = (*this)[index];
  if (span.begin < window.begin || span.end > window.end) return 0;
  return 1 + std::min({longest_span_, window.begin == 0 ? SIZE_MAX : span.begin - window.begin,
                       window.end == tokens_ ? SIZE_MAX : window.end - span.end});
}

}  // namespace tercel
