// What each family of codecs gives to codec.cpp. `count` is a number of values, in whole blocks.
#pragma once

#include <bit>
#include <cstddef>

namespace weigh::codecs {

static_assert(std::endian::native == std::endian::little, "stored numbers are copied without swapping");

// Values to encode, from some position on.
struct Input {
  const float* values;
  const float* importance;  // one for each value; null when all count alike

  Input from(std::size_t index) const {
    return {values + index, importance == nullptr ? nullptr : importance + index};
  }
};

using Encoder = bool(Input input, std::size_t count, std::byte* out);
using Decoder = void(const std::byte* bytes, std::size_t count, float* out);

// floats.cpp
Encoder encode_f32, encode_f16, encode_bf16;
Decoder decode_f64, decode_f32, decode_f16, decode_bf16;

// simple_quants.cpp
Encoder encode_q8_0, encode_q5_0;
Decoder decode_q8_0, decode_q5_0;

// k_quants.cpp
Encoder encode_q4_k, encode_q6_k;
Decoder decode_q4_k, decode_q6_k;

}  // namespace weigh::codecs

// Defines encode_NAME and decode_NAME, which call the best target's encode_NAME_simd and decode_NAME_simd.
#define WEIGH_EXPORT_CODEC(NAME)                                              \
  HWY_EXPORT(encode_##NAME##_simd);                                           \
  HWY_EXPORT(decode_##NAME##_simd);                                           \
  bool encode_##NAME(Input input, std::size_t count, std::byte* out) {        \
    return HWY_DYNAMIC_DISPATCH(encode_##NAME##_simd)(input, count, out);     \
  }                                                                           \
  void decode_##NAME(const std::byte* bytes, std::size_t count, float* out) { \
    HWY_DYNAMIC_DISPATCH(decode_##NAME##_simd)(bytes, count, out);            \
  }
