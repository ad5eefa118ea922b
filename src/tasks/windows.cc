#include "tasks/windows.h"

#include <algorithm>

#include "base/shape.h"

namespace tercel {

Windows::Windows(size_t tokens, size_t room, size_t overlap, size_t longest_span)
    : tokens_(tokens), room_(room) {
  if (overlap >= room) overlap = std::clamp(longest_span - 1, room / 2, room - 1);
  step_ = room - overlap;
}

size_t Windows::size() const { return 1 + divide_up(tokens_ - std::min(tokens_, room_), step_); }

TokenRange Windows::operator[](size_t index) const {
  return {index * step_, std::min(tokens_, index * step_ + room_)};
}

}  // namespace tercel
