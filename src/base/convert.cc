#include "base/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace tercel {
namespace {

// A 16-bit IEEE-style float with the given number of fraction bits.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr uint32_t kInfinity = 0x7FFF >> kFraction << kFraction;

  Half() = default;

  explicit Half(double value) {
    const double magnitude = std::abs(value);
    uint32_t rounded = std::isnan(value) ? kInfinity | 1 << (kFraction - 1) : kInfinity;
    if (magnitude < std::ldexp(1.0, kBias + 1)) {
      // A carry out of the rounded fraction raises the exponent, as it should.
      const int exponent = std::max(std::ilogb(magnitude), 1 - kBias);
      rounded = ((exponent + kBias - 1) << kFraction) +
                static_cast<uint32_t>(std::nearbyint(std::ldexp(magnitude, kFraction - exponent)));
    }
    bits = static_cast<uint16_t>(rounded | (std::signbit(value) ? 0x8000 : 0));
  }

  // No denormal float32 arises from a float16, so flushing them does not change the result.
  explicit operator float() const {
    if (kBias == 127) return std::bit_cast<float>(uint32_t{bits} << 16);
    const uint32_t magnitude = bits & 0x7FFFU;
    const uint32_t rebias = magnitude >= kInfinity ? 255 - 31 : 127 - kBias;
    const uint32_t wide = magnitude < 1U << kFraction
                              ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                              : (magnitude << (23 - kFraction)) + (rebias << 23);
    return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
  }

  uint16_t bits;
};

struct Boolean {
  uint8_t byte;
};

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return cast<To>(int64_t{value.byte != 0});
  } else if constexpr (std::is_class_v<From>) {
    return cast<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return {value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0x1p63) {
      return static_cast<To>(value >= 0x1p64 ? UINT64_MAX : static_cast<uint64_t>(value));
    }
    return static_cast<To>(std::isnan(value)  ? 0
                           : value >= 0x1p63  ? INT64_MAX
                           : value <= -0x1p63 ? INT64_MIN
                                              : static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_each(const void* source, void* target, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    From from;
    std::memcpy(&from, static_cast<const std::byte*>(source) + i * sizeof(From), sizeof(From));
    const To to = cast<To>(from);
    std::memcpy(static_cast<std::byte*>(target) + i * sizeof(To), &to, sizeof(To));
  }
}

template <class... Types>
struct Conversions {
  template <class From>
  static constexpr std::array kRow{&convert_each<From, Types>...};
  static constexpr std::array kTable{kRow<Types>...};
};

// In the order of ElementType.
constexpr auto kConversions =
    Conversions<float, double, Half<10>, Half<7>, int8_t, int16_t, int32_t, int64_t, uint8_t,
                uint16_t, uint32_t, uint64_t, Boolean>::kTable;

}  // namespace

void convert(ElementType from, const void* source, ElementType to, void* target, size_t count) {
  if (from != to) {
    kConversions.at(static_cast<size_t>(from)).at(static_cast<size_t>(to))(source, target, count);
  } else if (count > 0) {
    std::memcpy(target, source, count * size_of(from));
  }
}

Tensor convert(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor.aligned();
  Tensor result(type, tensor.shape());
  convert(tensor.type(), tensor.data(), type, result.data(), tensor.size());
  return result;
}

}  // namespace tercel
