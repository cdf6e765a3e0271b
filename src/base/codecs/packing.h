// Scalar helpers for laying codes and scales out in a block.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace weigh::codecs {

inline constexpr float kMaxHalf = 65504.0f;
inline constexpr float kMinNormalHalf = 0x1p-14f;
inline constexpr float kHalfQuantum = 0x1p-24f;  // the spacing of F16's subnormals
inline constexpr std::uint32_t kHalfRebias = (127 - 15) << 23;
inline constexpr int kHalfDroppedBits = 23 - 10;

// An F16 within a block, with no alignment.
struct StoredHalf {
  std::uint8_t bytes[2];
};

// `value` must be one that F16 holds exactly.
inline StoredHalf to_stored_half(float value) {
  const float magnitude = std::fabs(value);
  const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 31 << 15;
  const std::uint32_t rest =
      magnitude < kMinNormalHalf
          ? static_cast<std::uint32_t>(magnitude / kHalfQuantum)
          : (std::bit_cast<std::uint32_t>(magnitude) - kHalfRebias) >> kHalfDroppedBits;
  return std::bit_cast<StoredHalf>(static_cast<std::uint16_t>(sign | rest));
}

inline float from_stored_half(StoredHalf half) {
  const std::uint32_t bits = std::bit_cast<std::uint16_t>(half);
  const std::uint32_t rest = bits & 0x7FFF;
  const std::uint32_t rebias = rest >= 0x7C00 ? 2 * kHalfRebias : kHalfRebias;  // infinity and NaN stay so
  const float magnitude = rest < 0x400 ? static_cast<float>(rest) * kHalfQuantum
                                       : std::bit_cast<float>((rest << kHalfDroppedBits) + rebias);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) | bits >> 15 << 31);
}

// Codes are moved eight at a time, one in each byte of a word.
inline constexpr std::uint64_t kEachByte = 0x0101010101010101;

inline std::uint64_t load_eight(const std::uint8_t* from) {
  std::uint64_t word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

inline void store_eight(std::uint64_t word, std::uint8_t* to) { std::memcpy(to, &word, sizeof word); }

// Bit i of the result is byte i of `flags`, which is 0 or 1.
constexpr std::uint8_t flags_to_bits(std::uint64_t flags) {
  return static_cast<std::uint8_t>((flags * 0x0102040810204080) >> 56);
}

constexpr std::uint64_t bits_to_flags(std::uint8_t bits) {
  return (((bits * kEachByte) & 0x8040201008040201) + kEachByte * 0x7F) >> 7 & kEachByte;
}

}  // namespace weigh::codecs
