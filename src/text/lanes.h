// Sixteen bytes at a time, in the compiler's own vectors, which every target has as its baseline.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tercel::text {

static_assert(std::endian::native == std::endian::little);

using Lanes = uint8_t __attribute__((vector_size(16)));

/// The first bytes of `text`, with zeros past its end.
inline Lanes load_lanes(std::string_view text) {
  Lanes bytes;
  if (text.size() >= sizeof bytes) [[likely]] {
    std::memcpy(&bytes, text.data(), sizeof bytes);
    return bytes;
  }
  Lanes padded{};
  std::memcpy(&padded, text.data(), text.size());
  return padded;
}

/// 0xFF in the lanes from `least` to `most`, and 0 in the others.
inline Lanes within(Lanes bytes, uint8_t least, uint8_t most) {
  return std::bit_cast<Lanes>(bytes - least <= static_cast<uint8_t>(most - least));
}

/// The top bit of each lane.
inline uint64_t bits_of(Lanes lanes) {
  const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(lanes & 0x80);
  constexpr uint64_t kGather = 0x0002040810204081;
  return (low * kGather >> 56) | (high * kGather >> 56 << 8);
}

}  // namespace tercel::text
