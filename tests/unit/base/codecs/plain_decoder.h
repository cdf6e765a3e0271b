// Decodes one value at a time, straight from the formats' definitions, sharing nothing with the library.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/core/dtype.h"

namespace weigh {

inline float plain_float16(const std::uint8_t* bytes, int fraction_bits) {
  const int bits = bytes[0] | bytes[1] << 8;
  const int top_exponent = 0x7FFF >> fraction_bits;
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int fraction = bits % (1 << fraction_bits);
  const int significand = exponent == 0 ? 2 * fraction : fraction + (1 << fraction_bits);
  float magnitude = std::ldexp(static_cast<float>(significand), exponent - top_exponent / 2 - fraction_bits);
  if (exponent == top_exponent) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits > 0x7FFF ? -magnitude : magnitude;
}

inline float plain_half(const std::uint8_t* bytes) { return plain_float16(bytes, 10); }
inline int nibble(std::uint8_t byte, bool high) { return high ? byte / 16 : byte % 16; }

inline int bit(const std::uint8_t* bytes, int i) { return bytes[i / 8] >> i % 8 & 1; }
inline float times(float scale, int whole) { return scale * static_cast<float>(whole); }

// Code i of the 32 that sixteen bytes hold.
inline int code_of_32(const std::uint8_t* bytes, int i) { return nibble(bytes[i % 16], i >= 16); }

inline int uneven_level(int code) {
  constexpr int kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels[code];
}

inline float plain_mxfp4(const std::uint8_t* block, int i) {
  constexpr float kMagnitudes[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};
  const int code = code_of_32(block + 1, i);
  return std::ldexp(code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8], block[0] - 127);
}

inline float plain_iq4_xs(const std::uint8_t* block, int i) {
  const int j = i / 32;
  const int scale =
      nibble(block[4 + j / 2], j % 2 == 1) + 16 * bit(block + 2, 2 * j) + 32 * bit(block + 2, 2 * j + 1);
  return times(times(plain_half(block), scale - 32), uneven_level(code_of_32(block + 8 + 16 * j, i % 32)));
}

inline int two_bits_of_256(const std::uint8_t* bytes, int i) {
  return bytes[i / 128 * 32 + i % 32] >> i % 128 / 32 * 2 & 3;
}

inline float plain_q2_k(const std::uint8_t* block, int i) {
  return times(plain_half(block + 80),
               nibble(block[i / 16], /*high=*/false) * two_bits_of_256(block + 16, i)) -
         times(plain_half(block + 82), nibble(block[i / 16], /*high=*/true));
}

inline float plain_q3_k(const std::uint8_t* block, int i) {
  const int j = i / 16;
  const int scale = nibble(block[96 + j % 8], j >= 8) + 16 * (block[104 + j % 4] >> j / 4 * 2 & 3);
  const int level = two_bits_of_256(block + 32, i) - (bit(block + i % 32, i / 32) == 1 ? 0 : 4);
  return times(times(plain_half(block + 108), scale - 32), level);
}

inline float plain_q4_k_or_q5_k(const std::uint8_t* block, int i, bool five_bits) {
  const int j = i / 32;
  const std::uint8_t* six = block + 4;
  const int scale = j < 4 ? six[j] % 64 : nibble(six[j + 4], /*high=*/false) + six[j - 4] / 64 * 16;
  const int minimum = j < 4 ? six[j + 4] % 64 : nibble(six[j + 4], /*high=*/true) + six[j] / 64 * 16;
  int code = nibble(block[(five_bits ? 48 : 16) + j / 2 * 32 + i % 32], j % 2 == 1);
  if (five_bits) code += 16 * bit(block + 16 + i % 32, j);
  return times(plain_half(block), scale * code) - times(plain_half(block + 2), minimum);
}

inline float plain_q6_k(const std::uint8_t* block, int i) {
  const int half = i / 128;
  const int quarter = i % 128 / 32;
  const int code = nibble(block[half * 64 + i % 64], quarter >= 2) +
                   16 * (block[128 + half * 32 + i % 32] >> 2 * quarter & 3);
  return plain_half(block + 208) * static_cast<float>(static_cast<std::int8_t>(block[192 + i / 16])) *
         static_cast<float>(code - 32);
}

inline float plain_value(DType type, const std::uint8_t* block, int i) {
  switch (type) {
    case DType::kF16:
      return plain_half(block);
    case DType::kBF16:
      return plain_float16(block, 7);
    case DType::kQ4_0:
      return times(plain_half(block), code_of_32(block + 2, i) - 8);
    case DType::kQ4_1:
      return times(plain_half(block), code_of_32(block + 4, i)) + plain_half(block + 2);
    case DType::kQ5_0:
      return times(plain_half(block), code_of_32(block + 6, i) + 16 * bit(block + 2, i) - 16);
    case DType::kQ5_1:
      return times(plain_half(block), code_of_32(block + 8, i) + 16 * bit(block + 4, i)) +
             plain_half(block + 2);
    case DType::kQ8_0:
      return times(plain_half(block), static_cast<std::int8_t>(block[2 + i]));
    case DType::kIQ4_NL:
      return times(plain_half(block), uneven_level(code_of_32(block + 2, i)));
    case DType::kIQ4_XS:
      return plain_iq4_xs(block, i);
    case DType::kMXFP4:
      return plain_mxfp4(block, i);
    case DType::kQ2_K:
      return plain_q2_k(block, i);
    case DType::kQ3_K:
      return plain_q3_k(block, i);
    case DType::kQ4_K:
      return plain_q4_k_or_q5_k(block, i, /*five_bits=*/false);
    case DType::kQ5_K:
      return plain_q4_k_or_q5_k(block, i, /*five_bits=*/true);
    case DType::kQ6_K:
      return plain_q6_k(block, i);
    default:
      throw std::invalid_argument("no plain decoder for this type");
  }
}

inline std::vector<float> plainly_decoded(DType type, std::span<const std::byte> bytes) {
  const DTypeInfo& info = dtype_info(type);
  std::vector<float> values;
  for (std::size_t at = 0; at < bytes.size(); at += info.block_bytes) {
    for (int i = 0; i < static_cast<int>(info.block_values); ++i) {
      values.push_back(plain_value(type, reinterpret_cast<const std::uint8_t*>(&bytes[at]), i));
    }
  }
  return values;
}

}  // namespace weigh
