// Blocks of 32 values with one F16 scale (ggml's `d`).
//
//   Q8_0, 34 bytes:  scale | 32 signed codes
//                    value = scale * code
//
//   Q5_0, 22 bytes:  scale | 4 bytes of high bits | 16 bytes of nibbles
//                    Bit 4 of code i is bit i of the high bits. Nibble byte i holds the low four bits of
//                    code i, and above them those of code i + 16.
//                    value = scale * (code - 16)

#include "codecs/families.h"
#include "codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/simple_quants.cpp"
#include <hwy/foreach_target.h>

#include "codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

struct BlockQ8_0 {
  // ggml's dot products negate codes, so -128 is left out.
  using SubBlock = Grid<32, -127, 127, /*kMayClip=*/false>;
  static constexpr std::size_t kValues = 32;

  StoredHalf scale;
  std::int8_t codes[32];
};
static_assert(sizeof(BlockQ8_0) == 34);

struct BlockQ5_0 {
  using SubBlock = Grid<32, -16, 15>;
  static constexpr std::size_t kValues = 32;

  StoredHalf scale;
  std::uint8_t high_bits[4];
  std::uint8_t nibbles[16];
};
static_assert(sizeof(BlockQ5_0) == 22);

// Codes this fine feel the rounding of the scale to F16, so only scales that can be stored are tried.
HWY_INLINE Floats choose_scale(const Strip<BlockQ8_0::SubBlock>& strip) {
  static constexpr float kExtremeCodes[] = {127, 126, 125};
  const Floats extreme = hn::Abs(extreme_value(strip));
  Best best = nothing_tried();
  for (const float code : kExtremeCodes) {
    try_line(strip, through_zero(round_out_to_half(extreme / splat(code))), best);
  }
  return best.line.scale;
}

HWY_INLINE Floats choose_scale(const Strip<BlockQ5_0::SubBlock>& strip) {
  static constexpr float kExtremeCodes[] = {-16, -16.35f, -15.7f, -15.05f};
  return round_out_to_half(fit_scale(strip, kExtremeCodes));
}

// The codes come in two's complement.
HWY_INLINE void pack(const std::uint8_t* codes, BlockQ8_0& block) { std::memcpy(block.codes, codes, 32); }

HWY_INLINE void pack(const std::uint8_t* codes, BlockQ5_0& block) {
  for (int i = 0; i < 16; i += 8) {
    const std::uint64_t first = load_eight(codes + i);
    const std::uint64_t second = load_eight(codes + 16 + i);
    store_eight(bit_field(first, 0, 4) | bit_field(second, 0, 4) << 4, block.nibbles + i);
    // Adding 16 flips bit 4.
    block.high_bits[i / 8] = flags_to_bits(bit_field(~first, 4, 1));
    block.high_bits[2 + i / 8] = flags_to_bits(bit_field(~second, 4, 1));
  }
}

template <class Block>
bool encode_tile(Input input, Block* blocks) {
  using G = typename Block::SubBlock;
  TileCodes<G> codes;
  HWY_ALIGN float scales[kTileSubBlocks];
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    Strip<G> strip;
    if (!load_strip(input.from(i * kLanes * G::kValues), strip)) return false;
    const Floats scale = choose_scale(strip);
    if (!fits_half(scale)) return false;
    hn::Store(scale, kFloats, scales + i * kLanes);
    store_codes(strip, through_zero(scale), 0, codes.strip(i));
  }
  for (std::size_t i = 0; i < kTileSubBlocks; ++i) {
    blocks[i].scale = to_stored_half(scales[i]);
    pack(codes.sub_block(i), blocks[i]);
  }
  return true;
}

bool encode_q8_0_simd(Input input, std::size_t count, std::byte* out) {
  return encode_tiles(input, count, out, encode_tile<BlockQ8_0>);
}

bool encode_q5_0_simd(Input input, std::size_t count, std::byte* out) {
  return encode_tiles(input, count, out, encode_tile<BlockQ5_0>);
}

void decode_q8_0_simd(const std::byte* bytes, std::size_t count, float* out) {
  const auto* block = reinterpret_cast<const BlockQ8_0*>(bytes);
  for (const float* end = out + count; out != end; out += BlockQ8_0::kValues, ++block) {
    decode_symmetric<32>(block->codes, from_stored_half(block->scale), 0, out);
  }
}

void decode_q5_0_simd(const std::byte* bytes, std::size_t count, float* out) {
  const auto* block = reinterpret_cast<const BlockQ5_0*>(bytes);
  for (const float* end = out + count; out != end; out += BlockQ5_0::kValues, ++block) {
    std::uint8_t codes[32];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const std::uint64_t low = bit_field(load_eight(block->nibbles + i % 2 * 8), i / 2 * 4, 4);
      store_eight(low | bits_to_flags(block->high_bits[i]) << 4, codes + 8 * i);
    }
    decode_symmetric<32>(codes, from_stored_half(block->scale), 16, out);
  }
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(q8_0)
WEIGH_EXPORT_CODEC(q5_0)

}  // namespace weigh::codecs
#endif
