#include "base/element_type.h"

#include <algorithm>
#include <array>

namespace tercel {
namespace {

struct Traits {
  std::string_view name;
  size_t size;
};

// In the order of ElementType.
constexpr std::array<Traits, 13> kTraits{{
    {"float32", 4},
    {"float64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"bool", 1},
}};

}  // namespace

std::string_view name_of(ElementType type) { return kTraits.at(static_cast<size_t>(type)).name; }
size_t size_of(ElementType type) { return kTraits.at(static_cast<size_t>(type)).size; }

std::optional<ElementType> find_element_type(std::string_view name) {
  const auto* found = std::ranges::find(kTraits, name, &Traits::name);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<ElementType>(found - kTraits.begin());
}

bool is_floating(ElementType type) { return type <= ElementType::BFloat16; }
bool is_integer(ElementType type) { return !is_floating(type) && type != ElementType::Bool; }

}  // namespace tercel
