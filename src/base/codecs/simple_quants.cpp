// Blocks of 32 values: an F16 scale (ggml's `d`), in Q4_1 and Q5_1 an F16 offset (`m`), and the codes.
//
//   value = scale * level + offset

#include "base/codecs/families.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/simple_quants.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

struct FourBitCodes {
  Field<32, 0, 4, 16> nibbles;

  HWY_INLINE void pack(const std::uint8_t* codes) { nibbles.pack(codes); }

  template <class G>
  HWY_INLINE void decode(float scale, float offset, float* out) const {
    std::uint8_t codes[32];
    nibbles.unpack(codes);
    decode_sub_block<G>(codes, scale, offset, out);
  }
};

struct FiveBitCodes {
  std::uint8_t high_bits[4];  // bit i is bit 4 of code i
  Field<32, 0, 4, 16> nibbles;

  HWY_INLINE void pack(const std::uint8_t* codes) {
    nibbles.pack(codes);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) high_bits[i] = flags_to_bits(load_eight(codes + 8 * i) >> 4 & kEachByte);
  }

  template <class G>
  HWY_INLINE void decode(float scale, float offset, float* out) const {
    std::uint8_t codes[32];
    nibbles.unpack(codes);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      store_eight(load_eight(codes + 8 * i) | bits_to_flags(high_bits[i]) << 4, codes + 8 * i);
    decode_sub_block<G>(codes, scale, offset, out);
  }
};

struct EightBitCodes {
  std::int8_t bytes[32];

  HWY_INLINE void pack(const std::uint8_t* codes) { std::memcpy(bytes, codes, 32); }

  template <class G>
  HWY_INLINE void decode(float scale, float offset, float* out) const {
    decode_sub_block<G>(bytes, scale, offset, out);
  }
};

// `Type` names a Grid and its Codes, and has choose_line, which gives a line that F16 holds exactly.
template <class Type>
struct Block {
  using Grid = typename Type::Grid;
  static constexpr std::size_t kValues = 32;
  static constexpr bool kHasOffset = Grid::kOffset != Offset::kNone;

  StoredHalf line[kHasOffset ? 2 : 1];
  typename Type::Codes codes;

  static bool encode_tile(Input input, Block* blocks) {
    TileCodes<Grid> tile;
    PerSubBlock scales, offsets;
    for (std::size_t i = 0; i < kTileStrips; ++i) {
      Strip<kValues> strip;
      if (!load_strip(input.from(i * kLanes * kValues), strip)) return false;
      const Line chosen = Type::choose_line(strip, input.importance != nullptr);
      if (!fits_half(chosen.scale) || !fits_half(chosen.offset)) return false;
      scales.set_strip(i, chosen.scale);
      offsets.set_strip(i, chosen.offset);
      tile.set_strip(i, strip, chosen);
    }
    for (std::size_t i = 0; i < kTileSubBlocks; ++i) {
      blocks[i].line[0] = to_stored_half(scales.at[i]);
      if constexpr (kHasOffset) blocks[i].line[1] = to_stored_half(offsets.at[i]);
      blocks[i].codes.pack(tile.sub_block(i));
    }
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    float offset = 0;
    if constexpr (kHasOffset) offset = from_stored_half(line[1]);
    codes.template decode<Grid>(from_stored_half(line[0]), offset, out);
  }
};

// Without importances ggml rounds most of these types with no search at all. To be no slower, only the
// first kPlainCandidates are then tried.
template <class G, class CodesIn, const auto& kCandidates, std::size_t kPlainCandidates>
struct Fitted {
  using Grid = G;
  using Codes = CodesIn;

  static HWY_INLINE Line choose_line(const Strip<32>& strip, bool has_importance) {
    const std::span candidates(kCandidates, has_importance ? std::size(kCandidates) : kPlainCandidates);
    if constexpr (G::kOffset == Offset::kNone) {
      return through_zero(round_out_to_half(fit_scale<G>(strip, candidates).line.scale));
    } else {
      const Line line = fit_line<G>(strip, candidates).line;
      return {round_out_to_half(line.scale), round_to_half(line.offset)};
    }
  }
};

struct EightBits {
  // ggml's dot products negate codes, so -128 is left out.
  using Grid = EvenGrid<32, -127, 127, Offset::kNone, /*kZeroCode=*/0, /*kMayClip=*/false>;
  using Codes = EightBitCodes;

  // Levels this fine feel the rounding of the scale to F16, so only scales that can be stored are tried.
  static HWY_INLINE Line choose_line(const Strip<32>& strip, bool /*has_importance*/) {
    static constexpr float kSteps[] = {1.0f / 127, 1.0f / 126, 1.0f / 125};
    const Floats extreme = hn::Abs(extreme_value(strip));
    Fit best = nothing_tried();
    for (const float step : kSteps) {
      try_line<Grid>(strip, through_zero(round_out_to_half(extreme * splat(step))), best);
    }
    return best.line;
  }
};

constexpr float kQ4_0Candidates[] = {-8.1f, -7.1f, -8.7f, -7.8f, -6.1f, -9.4f, -8.4f, -6.8f, 8.2f, -7.4f};
constexpr float kQ5_0Candidates[] = {-16.1f, -15.1f, -16.6f, -15.8f, -14.1f,
                                     -13.1f, -14.8f, -12,    -17.2f, -16.3f};
constexpr EndLevels kQ4_1Candidates[] = {
    {-0.15f, 15.15f}, {0.15f, 14.85f}, {0.15f, 15.45f}, {-0.3f, 14.85f}, {-0.15f, 14.1f},  {1.2f, 15.15f},
    {0.9f, 13.95f},   {-0.6f, 14.85f}, {0.15f, 15.15f}, {0.75f, 14.85f}, {-0.15f, 15.45f}, {-0.45f, 15.15f}};
constexpr EndLevels kQ5_1Candidates[] = {{0, 31},        {0.15f, 31.3f}, {-0.3f, 30.85f}, {0.9f, 31.15f},
                                         {0.9f, 30.1f},  {0.9f, 30.85f}, {0.15f, 30.25f}, {1.05f, 30.25f},
                                         {0.75f, 29.8f}, {-0.3f, 31.3f}, {0.15f, 31.6f},  {0.3f, 31}};

using BlockQ4_0 = Block<Fitted<EvenGrid<32, -8, 7>, FourBitCodes, kQ4_0Candidates, 3>>;
using BlockQ5_0 = Block<Fitted<EvenGrid<32, -16, 15>, FiveBitCodes, kQ5_0Candidates, 6>>;
using BlockQ4_1 = Block<Fitted<EvenGrid<32, 0, 15, Offset::kAny>, FourBitCodes, kQ4_1Candidates, 2>>;
using BlockQ5_1 = Block<Fitted<EvenGrid<32, 0, 31, Offset::kAny>, FiveBitCodes, kQ5_1Candidates, 4>>;
using BlockIQ4_NL =
    Block<Fitted<UnevenGrid, FourBitCodes, kUnevenExtremeLevels, std::size(kUnevenExtremeLevels)>>;
using BlockQ8_0 = Block<EightBits>;
static_assert(sizeof(BlockQ4_0) == 18 && sizeof(BlockQ5_0) == 22 && sizeof(BlockQ4_1) == 20 &&
              sizeof(BlockQ5_1) == 24 && sizeof(BlockIQ4_NL) == 18 && sizeof(BlockQ8_0) == 34);

WEIGH_BLOCK_CODEC(q4_0, BlockQ4_0)
WEIGH_BLOCK_CODEC(q4_1, BlockQ4_1)
WEIGH_BLOCK_CODEC(q5_0, BlockQ5_0)
WEIGH_BLOCK_CODEC(q5_1, BlockQ5_1)
WEIGH_BLOCK_CODEC(q8_0, BlockQ8_0)
WEIGH_BLOCK_CODEC(iq4_nl, BlockIQ4_NL)

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(q4_0)
WEIGH_EXPORT_CODEC(q4_1)
WEIGH_EXPORT_CODEC(q5_0)
WEIGH_EXPORT_CODEC(q5_1)
WEIGH_EXPORT_CODEC(q8_0)
WEIGH_EXPORT_CODEC(iq4_nl)

}  // namespace weigh::codecs
#endif
