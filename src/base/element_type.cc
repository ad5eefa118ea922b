#include "base/element_type.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"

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

// No denormal float32 arises on the way, so the result is the same when denormals are flushed.
float from_float16(uint16_t half) {
  const uint32_t magnitude = half & 0x7FFFU;
  const uint32_t bias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
  const uint32_t bits = magnitude < 0x400
                            ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                            : (magnitude << 13) + (bias << 23);
  return std::bit_cast<float>(bits | (half & 0x8000U) << 16);
}

float from_bfloat16(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

}  // namespace

std::string_view name_of(ElementType type) { return kTraits.at(static_cast<size_t>(type)).name; }
size_t size_of(ElementType type) { return kTraits.at(static_cast<size_t>(type)).size; }

bool is_floating(ElementType type) { return type <= ElementType::BFloat16; }
bool is_integer(ElementType type) { return !is_floating(type) && type != ElementType::Bool; }

void widen_to_float(ElementType type, const void* elements, std::span<float> out) {
  const auto* halves = static_cast<const uint16_t*>(elements);
  switch (type) {
    case ElementType::Float32:
      std::copy_n(static_cast<const float*>(elements), out.size(), out.begin());
      return;
    case ElementType::Float64:
      std::copy_n(static_cast<const double*>(elements), out.size(), out.begin());
      return;
    case ElementType::Float16:
      for (size_t i = 0; i < out.size(); ++i) out[i] = from_float16(halves[i]);
      return;
    case ElementType::BFloat16:
      for (size_t i = 0; i < out.size(); ++i) out[i] = from_bfloat16(halves[i]);
      return;
    default:
      fail(ErrorCode::InvalidArgument, "expected floating-point elements, got {}", name_of(type));
  }
}

}  // namespace tercel
