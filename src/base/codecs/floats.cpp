// Floating-point types, little-endian, from the top bit down:
//
//   F64   sign, 11 exponent bits (bias 1023), 52 fraction bits
//   F32   sign,  8 exponent bits (bias 127),  23 fraction bits
//   F16   sign,  5 exponent bits (bias 15),   10 fraction bits
//   BF16  the upper half of an F32
//   F8_E5M2  the upper half of an F16
//   F8_E4M3  sign, 4 exponent bits (bias 7), 3 fraction bits; no infinity, and NaN only with all seven set
//
//   value = (-1)^sign * 2^(exponent - bias) * 1.fraction, or 2^(1 - bias) * 0.fraction at exponent 0
//
// Narrowing rounds to nearest, ties to even. It is spelled out because Highway's own conversions
// truncate on some targets.

#include <algorithm>
#include <array>
#include <cstring>

#include "base/codecs/families.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/floats.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/lanes-inl.h"
#include "base/codecs/packing.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

constexpr std::uint32_t kSignBit = 0x80000000;
constexpr std::uint32_t kInfinity = 0x7F800000;
constexpr hn::Rebind<std::uint16_t, decltype(kFloats)> kShorts;

// Drops the low kBits bits, rounding to nearest even.
template <int kBits>
HWY_INLINE Words shift_rounding(Words bits) {
  const Words odd = hn::ShiftRight<kBits>(bits) & word(1);
  return hn::ShiftRight<kBits>(bits + word((1U << (kBits - 1)) - 1) + odd);
}

// Between 0.5 and 1, floats are spaced like F16's subnormals: adding 0.5 rounds to one and aligns its bits.
constexpr float kSubnormalAnchor = 0.5f;

struct Half {
  static constexpr std::uint32_t kFirstOverflow = std::bit_cast<std::uint32_t>(65520.0f);

  static HWY_INLINE Words narrow(Floats values) {
    const Floats magnitude = hn::Abs(values);
    const Floats anchor = splat(kSubnormalAnchor);
    const Words normal = shift_rounding<kHalfDroppedBits>(bits_of(magnitude) - word(kHalfRebias));
    const Words subnormal = bits_of(magnitude + anchor) - bits_of(anchor);
    const auto is_subnormal = hn::RebindMask(kWords, magnitude < splat(kMinNormalHalf));
    return hn::IfThenElse(is_subnormal, subnormal, normal) |
           hn::ShiftRight<16>(bits_of(values) & word(kSignBit));
  }

  static HWY_INLINE Floats widen(Words bits) {
    const Words rest = bits & word(0x7FFF);
    const Floats anchor = splat(kSubnormalAnchor);
    const Words normal = hn::ShiftLeft<kHalfDroppedBits>(rest) + word(kHalfRebias);
    const Words subnormal = bits_of(from_bits(rest | bits_of(anchor)) - anchor);
    const Words special = hn::IfThenElseZero(rest > word(0x7BFF), word(kInfinity));
    return from_bits(hn::IfThenElse(rest < word(0x400), subnormal, normal) | special |
                     hn::ShiftLeft<16>(bits ^ rest));
  }
};

struct BrainFloat {
  static constexpr std::uint32_t kFirstOverflow = kInfinity - 0x8000;

  static HWY_INLINE Words narrow(Floats values) { return shift_rounding<16>(bits_of(values)); }
  static HWY_INLINE Floats widen(Words bits) { return from_bits(hn::ShiftLeft<16>(bits)); }
};

// Compared as integers, NaNs lie above infinity.
HWY_INLINE Words magnitude_bits(Floats values) { return bits_of(values) & word(~kSignBit); }

// The next two take a multiple of kLanes.
template <class Format>
HWY_INLINE bool narrow_vectors(const float* values, std::size_t count, std::byte* out) {
  Words largest = word(0);
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Floats vector = hn::LoadU(kFloats, values + i);
    largest = hn::Max(largest, magnitude_bits(vector));
    const auto narrow = hn::DemoteTo(kShorts, hn::BitCast(kInts, Format::narrow(vector)));
    std::memcpy(out + 2 * i, &narrow, 2 * kLanes);
  }
  return hn::AllTrue(kWords, largest < word(Format::kFirstOverflow));
}

template <class Format>
HWY_INLINE void widen_vectors(const std::byte* bytes, std::size_t count, float* out) {
  for (std::size_t i = 0; i < count; i += kLanes) {
    auto narrow = hn::Zero(kShorts);
    std::memcpy(static_cast<void*>(&narrow), bytes + 2 * i, 2 * kLanes);
    hn::StoreU(Format::widen(hn::PromoteTo(kWords, narrow)), kFloats, out + i);
  }
}

template <class Format>
HWY_INLINE bool narrow_all(const float* values, std::size_t count, std::byte* out) {
  const std::size_t rest = count % kLanes;
  const std::size_t whole = count - rest;
  float padded[kLanes] = {};
  std::byte last[2 * kLanes];
  std::copy_n(values + whole, rest, padded);
  if (!narrow_vectors<Format>(padded, kLanes, last)) return false;
  std::copy_n(last, 2 * rest, out + 2 * whole);
  return narrow_vectors<Format>(values, whole, out);
}

template <class Format>
HWY_INLINE void widen_all(const std::byte* bytes, std::size_t count, float* out) {
  const std::size_t rest = count % kLanes;
  const std::size_t whole = count - rest;
  widen_vectors<Format>(bytes, whole, out);
  std::byte padded[2 * kLanes] = {};
  float last[kLanes];
  std::copy_n(bytes + 2 * whole, 2 * rest, padded);
  widen_vectors<Format>(padded, kLanes, last);
  std::copy_n(last, rest, out + whole);
}

bool encode_f16_simd(Input input, std::size_t count, std::byte* out) {
  const float* values = input.values;
  return narrow_all<Half>(values, count, out);
}

void decode_f16_simd(const std::byte* bytes, std::size_t count, float* out) {
  widen_all<Half>(bytes, count, out);
}

bool encode_bf16_simd(Input input, std::size_t count, std::byte* out) {
  const float* values = input.values;
  return narrow_all<BrainFloat>(values, count, out);
}

void decode_bf16_simd(const std::byte* bytes, std::size_t count, float* out) {
  widen_all<BrainFloat>(bytes, count, out);
}

bool encode_f32_simd(Input input, std::size_t count, std::byte* out) {
  const float* values = input.values;
  std::memcpy(out, values, count * sizeof(float));
  Words largest = word(0);
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    largest = hn::Max(largest, magnitude_bits(hn::LoadU(kFloats, values + i)));
  for (; i < count; ++i) largest = hn::Max(largest, magnitude_bits(splat(values[i])));
  return hn::AllTrue(kWords, largest < word(kInfinity));
}

void decode_f32_simd(const std::byte* bytes, std::size_t count, float* out) {
  std::memcpy(out, bytes, count * sizeof(float));
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(f32)
WEIGH_EXPORT_CODEC(f16)
WEIGH_EXPORT_CODEC(bf16)

namespace {

// Decodes bytes through a table of what `widen` makes of each.
template <class Widen>
void decode_bytes(const std::byte* bytes, std::size_t count, float* out, Widen widen) {
  static const auto table = [&] {
    std::array<float, 256> values{};
    for (unsigned code = 0; code < values.size(); ++code) values[code] = widen(code);
    return values;
  }();
  for (std::size_t i = 0; i < count; ++i) out[i] = table[std::to_integer<std::size_t>(bytes[i])];
}

float half_from_bits(unsigned bits) {
  return from_stored_half(std::bit_cast<StoredHalf>(static_cast<std::uint16_t>(bits)));
}

}  // namespace

void decode_f8_e5m2(const std::byte* bytes, std::size_t count, float* out) {
  decode_bytes(bytes, count, out, [](unsigned code) { return half_from_bits(code << 8); });
}

// Its bits fit into an F16's, whose bias is larger by 8.
void decode_f8_e4m3(const std::byte* bytes, std::size_t count, float* out) {
  decode_bytes(bytes, count, out, [](unsigned code) {
    return (code & 0x7F) == 0x7F ? NAN : 256 * half_from_bits(code >> 7 << 15 | (code & 0x7F) << 7);
  });
}

// A value beyond F32's range becomes infinite, which every encoder refuses.
void decode_f64(const std::byte* bytes, std::size_t count, float* out) {
  for (std::size_t i = 0; i < count; ++i) {
    double value;
    std::memcpy(&value, bytes + i * sizeof value, sizeof value);
    out[i] = static_cast<float>(value);
  }
}

}  // namespace weigh::codecs
#endif
