// MXFP4: blocks of 32 four-bit floats (a sign, two exponent bits and a fraction bit) that share an exponent.
// With the floats doubled to make them whole:
//
//   value = 2^(exponent - 128) * level

#include "base/codecs/families.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/mxfp4.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

struct FloatGrid {
  static constexpr std::size_t kValues = 32;
  static constexpr Offset kOffset = Offset::kNone;
  // Each code's level, and each magnitude's code.
  alignas(16) static constexpr std::uint8_t kLevels[16] = {0, 1,   2,   3,   4,   6,   8,   12,
                                                           0, 255, 254, 253, 252, 250, 248, 244};
  alignas(16) static constexpr std::uint8_t kCodes[16] = {0, 1, 2, 3, 4, 0, 5, 0, 6, 0, 0, 0, 7};

  // Adding a number 22 bits larger leaves two significant bits.
  static HWY_INLINE Floats nearest_magnitude(Floats number) {
    const Floats magnitude = hn::Min(hn::Abs(number), splat(12.0f));
    const Floats anchor =
        from_bits((bits_of(hn::Max(magnitude, splat(2.0f))) & word(0x7F800000)) + word(22 << 23));
    return (magnitude + anchor) - anchor;
  }

  static HWY_INLINE Floats level(Floats number) {
    return hn::CopySignToAbs(nearest_magnitude(number), number);
  }

  static HWY_INLINE Words code(Floats number) {
    const Ints magnitude = hn::BitCast(kInts, nearest_magnitude(number) + splat(0x1.8p23f)) & integer(15);
    return hn::BitCast(kWords, look_up(kCodes, magnitude)) |
           hn::ShiftLeft<3>(hn::ShiftRight<31>(bits_of(number)));
  }

  static HWY_INLINE Floats level_of(Ints code) {
    return hn::ConvertTo(kFloats, hn::ShiftRight<24>(hn::ShiftLeft<24>(look_up(kLevels, code))));
  }
};

constexpr std::uint32_t kLastExponent = 252;  // beyond it, the highest levels overflow F32

// Returns the exponent that brings a block's largest magnitude between 8 and 16, or as near as can be, and
// writes the values in that unit. The search then works alike over all of F32's range.
HWY_INLINE std::uint32_t normalise(const float* values, float* out) {
  Words largest = word(0);
  for (std::size_t i = 0; i < 32; i += kLanes)
    largest = hn::Max(largest, bits_of(hn::Abs(hn::LoadU(kFloats, values + i))));
  const std::uint32_t exponent = std::max(hn::GetLane(hn::MaxOfLanes(kWords, largest)) >> 23, 2U) - 2;
  const Floats half_inverse = from_bits(word((254 - exponent) << 23));
  for (std::size_t i = 0; i < 32; i += kLanes) {
    hn::Store(hn::LoadU(kFloats, values + i) * half_inverse * splat(2.0f), kFloats, out + i);
  }
  return exponent;
}

// A scale of 1 holds exactly any block that was MXFP4 before. Another must win by more than the rounding
// of the sums, so such a block stays as it is whatever its importances.
HWY_INLINE Line choose_line(const Strip<32>& strip, Floats exponent) {
  static constexpr float kScales[] = {1, 2, 0.5f};
  const Floats least = hn::IfThenElse(exponent > splat(0.0f), splat(0.5f), splat(1.0f));
  const Floats most = hn::IfThenElse(exponent < splat(kLastExponent), splat(2.0f), splat(1.0f));
  Fit best = nothing_tried();
  for (const float scale : kScales) {
    try_line<FloatGrid>(strip, through_zero(hn::Clamp(splat(scale), least, most)), best);
    if (scale == 1) best.error -= hn::Abs(best.error) * splat(1e-5f);
  }
  return best.line;
}

struct BlockMXFP4 {
  using Grid = FloatGrid;
  static constexpr std::size_t kValues = 32;

  std::uint8_t exponent;
  Field<32, 0, 4, 16> nibbles;

  static bool encode_tile(Input input, BlockMXFP4* blocks) {
    HWY_ALIGN float values[kTileSubBlocks * kValues];
    PerSubBlock exponents;
    for (std::size_t i = 0; i < kTileSubBlocks; ++i) {
      exponents.at[i] = static_cast<float>(normalise(input.values + i * kValues, values + i * kValues));
    }
    TileCodes<Grid> tile;
    for (std::size_t i = 0; i < kTileStrips; ++i) {
      Strip<kValues> strip;
      if (!load_strip(Input{values, input.importance}.from(i * kLanes * kValues), strip)) return false;
      const Line line = choose_line(strip, exponents.strip(i));
      // Scales of 0.5, 1 and 2 give -1, 0 and 1.
      exponents.set_strip(i, exponents.strip(i) + hn::Floor(line.scale) - splat(1.0f));
      tile.set_strip(i, strip, line);
    }
    for (std::size_t i = 0; i < kTileSubBlocks; ++i) {
      blocks[i].exponent = static_cast<std::uint8_t>(exponents.at[i]);
      blocks[i].nibbles.pack(tile.sub_block(i));
    }
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    const std::uint32_t scale = exponent < 2 ? 0x200000U << exponent : (exponent - 1U) << 23;
    std::uint8_t codes[32];
    nibbles.unpack(codes);
    decode_sub_block<Grid>(codes, std::bit_cast<float>(scale), 0, out);
  }
};
static_assert(sizeof(BlockMXFP4) == 17);

WEIGH_BLOCK_CODEC(mxfp4, BlockMXFP4)

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(mxfp4)

}  // namespace weigh::codecs
#endif
