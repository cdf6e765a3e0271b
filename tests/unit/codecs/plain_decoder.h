// Decodes one value at a time, straight from the formats' definitions, sharing nothing with the library.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/dtype.h"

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

inline float plain_q5_0(const std::uint8_t* block, int i) {
  const int code = nibble(block[6 + i % 16], i >= 16) + 16 * (block[2 + i / 8] >> i % 8 & 1);
  return plain_half(block) * static_cast<float>(code - 16);
}

inline float plain_q4_k(const std::uint8_t* block, int i) {
  const int j = i / 32;
  const std::uint8_t* six = block + 4;
  const int scale = j < 4 ? six[j] % 64 : nibble(six[j + 4], false) + six[j - 4] / 64 * 16;
  const int minimum = j < 4 ? six[j + 4] % 64 : nibble(six[j + 4], true) + six[j] / 64 * 16;
  const int code = nibble(block[16 + j / 2 * 32 + i % 32], j % 2 == 1);
  return plain_half(block) * static_cast<float>(scale * code) -
         plain_half(block + 2) * static_cast<float>(minimum);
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
  if (type == DType::kF16) return plain_half(block);
  if (type == DType::kBF16) return plain_float16(block, 7);
  if (type == DType::kQ8_0)
    return plain_half(block) * static_cast<float>(static_cast<std::int8_t>(block[2 + i]));
  if (type == DType::kQ5_0) return plain_q5_0(block, i);
  return type == DType::kQ4_K ? plain_q4_k(block, i) : plain_q6_k(block, i);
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
