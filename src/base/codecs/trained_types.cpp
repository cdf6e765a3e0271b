// The types of models that were trained in few bits. A ternary block holds only -d, 0 and d, so its encoder
// refuses any other value. The rest are only read.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/codecs/families.h"
#include "base/codecs/packing.h"

namespace weigh::codecs {
namespace {

constexpr std::size_t kTernaryValues = 256;

// Its bytes give all of their first digits, then all of their second, and so on.
struct ByteRun {
  std::size_t bytes;
  std::size_t digits;
};
constexpr std::array<ByteRun, 3> kTq1Runs{{{32, 5}, {16, 5}, {4, 4}}};
constexpr std::array<ByteRun, 2> kTq2Runs{{{32, 4}, {32, 4}}};

using Digits = std::array<unsigned, 5>;

// A fraction of 256, in base three from the point on.
unsigned join_thirds(const Digits& digits) {
  unsigned number = 0;
  for (const unsigned digit : digits) number = 3 * number + digit;
  return (number * 256 + 242) / 243;
}

unsigned third_of(unsigned byte, std::size_t digit) {
  constexpr Digits kPowers{1, 3, 9, 27, 81};
  return byte * kPowers[digit] % 256 * 3 / 256;
}

unsigned join_quarters(const Digits& digits) {
  return digits[0] | digits[1] << 2 | digits[2] << 4 | digits[3] << 6;
}

unsigned quarter_of(unsigned byte, std::size_t digit) { return byte >> 2 * digit & 3; }

unsigned byte_at(const std::byte* bytes, std::size_t index) {
  return std::to_integer<unsigned>(bytes[index]);
}

float half_at(const std::byte* bytes) {
  StoredHalf half;
  std::memcpy(&half, bytes, sizeof half);
  return from_stored_half(half);
}

template <auto& kRuns, auto kJoin>
bool encode_ternary(const float* values, std::size_t count, std::byte* out) {
  for (const float* end = values + count; values < end; out += sizeof(StoredHalf)) {
    float largest = 0;
    for (std::size_t i = 0; i < kTernaryValues; ++i) largest = std::max(largest, std::abs(values[i]));
    StoredHalf stored;
    if (!encode_f16({&largest, nullptr}, 1, reinterpret_cast<std::byte*>(&stored))) return false;
    for (const ByteRun run : kRuns) {
      for (std::size_t byte = 0; byte < run.bytes; ++byte) {
        Digits digits{};
        for (std::size_t digit = 0; digit < run.digits; ++digit) {
          const float value = values[digit * run.bytes + byte];
          if (value != 0 && std::abs(value) != largest) return false;
          digits[digit] = value < 0 ? 0 : value > 0 ? 2 : 1;
        }
        *out++ = static_cast<std::byte>(kJoin(digits));
      }
      values += run.bytes * run.digits;
    }
    std::memcpy(out, &stored, sizeof stored);
  }
  return true;
}

template <auto& kRuns, auto kDigitOf>
void decode_ternary(const std::byte* bytes, std::size_t count, float* out) {
  std::size_t code_bytes = 0;
  for (const ByteRun run : kRuns) code_bytes += run.bytes;
  for (const float* end = out + count; out < end; bytes += sizeof(StoredHalf)) {
    const float d = half_at(bytes + code_bytes);
    for (const ByteRun run : kRuns) {
      for (std::size_t digit = 0; digit < run.digits; ++digit) {
        for (std::size_t byte = 0; byte < run.bytes; ++byte)
          *out++ = (static_cast<float>(kDigitOf(byte_at(bytes, byte), digit)) - 1) * d;
      }
      bytes += run.bytes;
    }
  }
}

}  // namespace

bool encode_tq1_0(Input input, std::size_t count, std::byte* out) {
  return encode_ternary<kTq1Runs, join_thirds>(input.values, count, out);
}

bool encode_tq2_0(Input input, std::size_t count, std::byte* out) {
  return encode_ternary<kTq2Runs, join_quarters>(input.values, count, out);
}

void decode_tq1_0(const std::byte* bytes, std::size_t count, float* out) {
  decode_ternary<kTq1Runs, third_of>(bytes, count, out);
}

void decode_tq2_0(const std::byte* bytes, std::size_t count, float* out) {
  decode_ternary<kTq2Runs, quarter_of>(bytes, count, out);
}

void decode_q1_0(const std::byte* bytes, std::size_t count, float* out) {
  for (const float* end = out + count; out < end; bytes += 18) {
    const float d = half_at(bytes);
    for (std::size_t i = 0; i < 128; ++i) *out++ = (byte_at(bytes, 2 + i / 8) >> i % 8 & 1) != 0 ? d : -d;
  }
}

void decode_q2_0(const std::byte* bytes, std::size_t count, float* out) {
  for (const float* end = out + count; out < end; bytes += 18) {
    const float d = half_at(bytes);
    for (std::size_t i = 0; i < 64; ++i)
      *out++ = (static_cast<float>(quarter_of(byte_at(bytes, 2 + i / 4), i % 4)) - 1) * d;
  }
}

void decode_nvfp4(const std::byte* bytes, std::size_t count, float* out) {
  constexpr std::array<float, 16> kLevels{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
  for (const float* end = out + count; out < end; bytes += 36) {
    for (std::size_t group = 0; group < 4; ++group) {
      // E4M3 without its sign. ggml reads the NaN as zero.
      const unsigned code = byte_at(bytes, group) == 0x7F ? 0 : byte_at(bytes, group) & 0x7F;
      const float scale = std::ldexp(static_cast<float>(code < 8 ? code : 8 + code % 8),
                                     static_cast<int>(std::max(code / 8, 1U)) - 10);
      for (std::size_t i = 0; i < 16; ++i)
        *out++ = scale * kLevels[byte_at(bytes, 4 + 8 * group + i % 8) >> i / 8 * 4 & 15];
    }
  }
}

}  // namespace weigh::codecs
