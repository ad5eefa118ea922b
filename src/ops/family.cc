#include "ops/family.h"

#include <algorithm>

namespace tercel::ops {

size_t choice(const Attributes& attributes, std::string_view name,
              std::initializer_list<std::string_view> choices) {
  const std::string& given = attributes.text(name);
  const auto* found = std::ranges::find(choices, given);
  if (found != choices.end()) return found - choices.begin();
  std::string listed;
  for (const std::string_view next : choices)
    listed.append(listed.empty() ? "" : ", ").append(next);
  fail(ErrorCode::InvalidArgument, "'{}' must be one of {}, got '{}'", name, listed, given);
}

void require_one_per_axis(const Inference& node, std::string_view attribute, size_t length) {
  if (length == node.input(0).rank()) return;
  fail(ErrorCode::InvalidArgument, "'{}' must have an entry for each axis of {}, got {}", attribute,
       to_string(node.input(0).shape), length);
}

void require_distinct_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<bool> seen(rank);
  for (const int64_t axis : axes) {
    if (static_cast<size_t>(axis) >= rank || seen[axis]) {
      fail(ErrorCode::InvalidArgument, "expected distinct axes of {} dimensions, got {}", rank,
           to_string(axes));
    }
    seen[axis] = true;
  }
}

}  // namespace tercel::ops
