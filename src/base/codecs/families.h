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
Decoder decode_f64, decode_f32, decode_f16, decode_bf16, decode_f8_e4m3, decode_f8_e5m2;

// simple_quants.cpp
Encoder encode_q4_0, encode_q4_1, encode_q5_0, encode_q5_1, encode_q8_0, encode_iq4_nl;
Decoder decode_q4_0, decode_q4_1, decode_q5_0, decode_q5_1, decode_q8_0, decode_iq4_nl;

// affine_k_quants.cpp
Encoder encode_q2_k, encode_q4_k, encode_q5_k;
Decoder decode_q2_k, decode_q4_k, decode_q5_k;

// symmetric_k_quants.cpp
Encoder encode_q3_k, encode_q6_k, encode_iq4_xs;
Decoder decode_q3_k, decode_q6_k, decode_iq4_xs;

// mxfp4.cpp
Encoder encode_mxfp4;
Decoder decode_mxfp4;

// trained_types.cpp
Encoder encode_tq1_0, encode_tq2_0;
Decoder decode_tq1_0, decode_tq2_0, decode_q1_0, decode_q2_0, decode_nvfp4;

}  // namespace weigh::codecs

// Defines one target's encode_NAME_simd and decode_NAME_simd for a block type, as tiles-inl.h describes it.
#define WEIGH_BLOCK_CODEC(NAME, BLOCK)                                               \
  bool encode_##NAME##_simd(Input input, std::size_t count, std::byte* out) {        \
    return encode_blocks<BLOCK>(input, count, out);                                  \
  }                                                                                  \
  void decode_##NAME##_simd(const std::byte* bytes, std::size_t count, float* out) { \
    decode_blocks<BLOCK>(bytes, count, out);                                         \
  }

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
