#include "ops/contents.h"

#include "base/element_type.h"
#include "ops/family.h"

namespace tercel::ops {

std::optional<Integers> small_shape(const Dims& shape) {
  auto sizes = constants_of(shape);
  return sizes && element_count(*sizes) <= kMaxContents ? std::move(sizes) : std::nullopt;
}

std::optional<Dims> computed_contents(ElementType type, FunctionRef<Dims()> compute) {
  using enum ElementType;
  if (is_floating(type) || type == UInt64) return std::nullopt;
  Dims contents;
  try {
    contents = compute();
  } catch (const Error&) {
    return std::nullopt;
  }
  for (Dim& element : contents) {
    if (auto value = element.constant()) {
      int64_t narrow = 0;
      convert(Int64, &*value, type, &narrow, 1);
      convert(type, &narrow, Int64, &*value, 1);
      element = *value;
    } else if (type != Int64 && type != Int32 && type != Bool) {
      return std::nullopt;
    }
  }
  return contents;
}

std::optional<Dims> map_contents(const Inference& node, ElementType type, const Dims& shape,
                                 FunctionRef<Dim(const Dims&)> function) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.input(i).contents || !small_shape(node.input(i).shape)) return std::nullopt;
  }
  const auto sizes = small_shape(shape);
  if (!sizes) return std::nullopt;
  return computed_contents(type, [&] {
    std::vector<Dims> arguments(element_count(*sizes));
    for (size_t i = 0; i < node.input_count(); ++i) {
      const Value& input = node.input(i);
      const Integers offsets = broadcast_offsets(*constants_of(input.shape), *sizes);
      for (size_t j = 0; j < offsets.size(); ++j)
        arguments[j].push_back((*input.contents)[offsets[j]]);
    }
    Dims results;
    for (const Dims& elements : arguments) results.push_back(function(elements));
    return results;
  });
}

Dims pick(const Dims& contents, std::span<const int64_t> offsets) {
  Dims picked;
  for (const int64_t offset : offsets) picked.push_back(contents[offset]);
  return picked;
}

Dim is_less(const Dim& a, const Dim& b) {
  if (max(a, b) == a) return 0;
  if (a.constant() && b.constant()) return 1;
  return min(max(b - a, 0), 1);
}

Dim is_equal(const Dim& a, const Dim& b) { return 1 - is_less(a, b) - is_less(b, a); }

Dim select(const Dim& condition, const Dim& a, const Dim& b) {
  return condition == 1 ? a : condition == 0 ? b : b + condition * (a - b);
}

}  // namespace tercel::ops
