#include "base/codecs/codec.h"

#include <cassert>
#include <cstdint>

#include "base/codecs/codebook_search.h"
#include "base/codecs/families.h"
#include "base/codecs/targets.h"

// After targets.h.
#include <hwy/targets.h>

namespace weigh {
namespace {

struct Codec {
  codecs::Encoder* encode = nullptr;
  codecs::Decoder* decode = nullptr;
  // What the two assume. Checked against the caller's spans here, so that only Highway needs linking.
  std::size_t block_values = 1;
  std::size_t block_bytes = 0;
};

template <DType kType>
Codec codebook_codec() {
  using namespace codecs;
  return {[](Input input, std::size_t count, std::byte* out) {
            return encode_codebook(kType, input, count, out);
          },
          [](const std::byte* bytes, std::size_t count, float* out) {
            decode_codebook(kType, bytes, count, out);
          },
          kCodebookValues, find_codebook(kType)->block_bytes};
}

Codec codec_of(DType type) {
  using namespace codecs;
  // clang-format off
  switch (type) {
    case DType::kF64:     return {nullptr,       decode_f64,       1,   8};
    case DType::kF32:     return {encode_f32,    decode_f32,       1,   4};
    case DType::kF16:     return {encode_f16,    decode_f16,       1,   2};
    case DType::kBF16:    return {encode_bf16,   decode_bf16,      1,   2};
    case DType::kF8_E4M3: return {nullptr,       decode_f8_e4m3,   1,   1};
    case DType::kF8_E5M2: return {nullptr,       decode_f8_e5m2,   1,   1};
    case DType::kQ4_0:    return {encode_q4_0,   decode_q4_0,     32,  18};
    case DType::kQ4_1:    return {encode_q4_1,   decode_q4_1,     32,  20};
    case DType::kQ5_0:    return {encode_q5_0,   decode_q5_0,     32,  22};
    case DType::kQ5_1:    return {encode_q5_1,   decode_q5_1,     32,  24};
    case DType::kQ8_0:    return {encode_q8_0,   decode_q8_0,     32,  34};
    case DType::kIQ4_NL:  return {encode_iq4_nl, decode_iq4_nl,   32,  18};
    case DType::kMXFP4:   return {encode_mxfp4,  decode_mxfp4,    32,  17};
    case DType::kQ2_K:    return {encode_q2_k,   decode_q2_k,    256,  84};
    case DType::kQ3_K:    return {encode_q3_k,   decode_q3_k,    256, 110};
    case DType::kQ4_K:    return {encode_q4_k,   decode_q4_k,    256, 144};
    case DType::kQ5_K:    return {encode_q5_k,   decode_q5_k,    256, 176};
    case DType::kQ6_K:    return {encode_q6_k,   decode_q6_k,    256, 210};
    case DType::kIQ4_XS:  return {encode_iq4_xs, decode_iq4_xs,  256, 136};
    case DType::kTQ1_0:   return {encode_tq1_0,  decode_tq1_0,   256,  54};
    case DType::kTQ2_0:   return {encode_tq2_0,  decode_tq2_0,   256,  66};
    case DType::kQ1_0:    return {nullptr,       decode_q1_0,    128,  18};
    case DType::kQ2_0:    return {nullptr,       decode_q2_0,     64,  18};
    case DType::kNVFP4:   return {nullptr,       decode_nvfp4,    64,  36};
    case DType::kIQ1_S:   return codebook_codec<DType::kIQ1_S>();
    case DType::kIQ1_M:   return codebook_codec<DType::kIQ1_M>();
    case DType::kIQ2_XXS: return codebook_codec<DType::kIQ2_XXS>();
    case DType::kIQ2_XS:  return codebook_codec<DType::kIQ2_XS>();
    case DType::kIQ2_S:   return codebook_codec<DType::kIQ2_S>();
    case DType::kIQ3_XXS: return codebook_codec<DType::kIQ3_XXS>();
    case DType::kIQ3_S:   return codebook_codec<DType::kIQ3_S>();
    default:              return {};
  }
  // clang-format on
}

[[maybe_unused]] bool sizes_match(const Codec& codec, std::size_t values, std::size_t bytes) {
  return values % codec.block_values == 0 && bytes == values / codec.block_values * codec.block_bytes;
}

}  // namespace

bool can_encode(DType type) { return codec_of(type).encode != nullptr; }
bool can_decode(DType type) { return codec_of(type).decode != nullptr; }

bool has_codebook(DType type) { return codecs::find_codebook(type) != nullptr; }
bool is_ternary(DType type) { return type == DType::kTQ1_0 || type == DType::kTQ2_0; }

bool encode(DType type, std::span<const float> values, std::span<std::byte> out,
            std::span<const float> importance) {
  assert(importance.empty() || importance.size() == values.size());
  assert(can_encode(type) && sizes_match(codec_of(type), values.size(), out.size()));
  return values.empty() ||
         codec_of(type).encode({values.data(), importance.empty() ? nullptr : importance.data()},
                               values.size(), out.data());
}

void decode(DType type, std::span<const std::byte> bytes, std::span<float> out) {
  assert(can_decode(type) && sizes_match(codec_of(type), out.size(), bytes.size()));
  if (!out.empty()) codec_of(type).decode(bytes.data(), out.size(), out.data());
}

std::string_view simd_target_name() {
  const std::int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  return hwy::TargetName(usable & -usable);  // the lowest bit is the best target
}

}  // namespace weigh
