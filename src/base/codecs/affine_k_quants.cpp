// Blocks of 256 values whose sub-blocks each have a scale and a minimum, as whole multiples of two F16 units
// (ggml's `d` and `dmin`):
//
//   value = scale unit * scale * code - minimum unit * minimum

#include "base/codecs/families.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/affine_k_quants.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/units-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

// A tile before packing. Scales and minimums are whole numbers of their units.
template <class G>
struct Tile {
  PerSubBlock scale_units, minimum_units;
  std::uint8_t scales[kTileSubBlocks], minimums[kTileSubBlocks];
  TileCodes<G> codes;
};

// Tries the two storable scales around the fitted one, each with the two minimums that best keep the
// middle of the line in place.
template <class G>
HWY_INLINE Line round_line(const Strip<G::kValues>& strip, const Line& fitted, Floats scale_unit,
                           Floats minimum_unit, float steps) {
  const Floats zero = splat(0.0f);
  const Floats scale_below = hn::Floor(divide_or_zero(fitted.scale, scale_unit));
  Fit best = nothing_tried();
  for (const float scale_step : {0.0f, 1.0f}) {
    const Floats scale = scale_unit * hn::Clamp(scale_below + splat(scale_step), zero, splat(steps));
    const Floats minimum = (scale - fitted.scale) * splat(G::kHighest / 2.0f) - fitted.offset;
    const Floats minimum_below = hn::Floor(divide_or_zero(minimum, minimum_unit));
    for (const float minimum_step : {0.0f, 1.0f}) {
      const Floats units = hn::Clamp(minimum_below + splat(minimum_step), zero, splat(steps));
      try_line<G>(strip, {scale, hn::Neg(minimum_unit * units)}, best);
    }
  }
  return best.line;
}

template <class G>
HWY_INLINE bool search(Input input, std::span<const EndLevels> candidates, const UnitSearch& units,
                       Tile<G>& tile) {
  Strip<G::kValues> strips[kTileStrips];
  Wishes scales, minimums;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    if (!load_strip(input.from(i * kLanes * G::kValues), strips[i])) return false;
    const Fit fit = fit_line<G>(strips[i], candidates);
    scales.set_strip(i, fit.line.scale, fit.stiffness, strips[i].weight_unit);
    minimums.set_strip(i, hn::Neg(fit.line.offset), strips[i].sum_weight, strips[i].weight_unit);
  }
  if (!choose_units<G>(scales, units, tile.scale_units) ||
      !choose_units<G>(minimums, units, tile.minimum_units)) {
    return false;
  }
  PerSubBlock scale_counts, minimum_counts;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    const Floats scale_unit = tile.scale_units.strip(i);
    const Floats minimum_unit = tile.minimum_units.strip(i);
    const Line fitted{scales.size.strip(i), hn::Neg(minimums.size.strip(i))};
    const Line line = round_line<G>(strips[i], fitted, scale_unit, minimum_unit, units.most);
    scale_counts.set_strip(i, count_units(line.scale, scale_unit));
    minimum_counts.set_strip(i, count_units(hn::Neg(line.offset), minimum_unit));
    tile.codes.set_strip(i, strips[i], line);
  }
  store_counts(scale_counts, 0, tile.scales);
  store_counts(minimum_counts, 0, tile.minimums);
  return true;
}

struct Units {
  StoredHalf scale, minimum;

  template <class G>
  static HWY_INLINE Units of(const Tile<G>& tile, std::size_t sub_block) {
    return {to_stored_half(tile.scale_units.at[sub_block]), to_stored_half(tile.minimum_units.at[sub_block])};
  }

  template <class G>
  HWY_INLINE void decode(const std::uint8_t* scales, const std::uint8_t* minimums, const std::uint8_t* codes,
                         float* out) const {
    const float scale_unit = from_stored_half(scale);
    const float minimum_unit = from_stored_half(minimum);
    for (std::size_t j = 0; j < 256 / G::kValues; ++j) {
      decode_sub_block<G>(codes + j * G::kValues, scale_unit * static_cast<float>(scales[j]),
                          -(minimum_unit * static_cast<float>(minimums[j])), out + j * G::kValues);
    }
  }
};

struct BlockQ2_K {
  using Grid = EvenGrid<16, 0, 3, Offset::kNotPositive>;
  static constexpr std::size_t kValues = 256;
  static constexpr EndLevels kCandidates[] = {{-0.3f, 3.3f}, {0, 3.45f}, {-0.45f, 3}, {0, 3.9f}, {0, 3}};
  static constexpr UnitSearch kUnitSearch{.most = 15, .first = 13.4f, .step = 0.16f};

  Field<32, 0, 4, 16> scales_then_minimums;
  Field<256, 0, 2, 32> low_bits;
  Units units;

  static bool encode_tile(Input input, BlockQ2_K* block) {
    Tile<Grid> tile;
    if (!search(input, kCandidates, kUnitSearch, tile)) return false;
    std::uint8_t counts[32];
    std::copy_n(tile.minimums, 16, std::copy_n(tile.scales, 16, counts));
    block->scales_then_minimums.pack(counts);
    block->low_bits.pack(tile.codes.sub_block(0));
    block->units = Units::of(tile, 0);
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    std::uint8_t counts[32], codes[256];
    scales_then_minimums.unpack(counts);
    low_bits.unpack(codes);
    units.decode<Grid>(counts, counts + 16, codes, out);
  }
};
static_assert(sizeof(BlockQ2_K) == 84);

// Eight scales and eight minimums of six bits. For j < 4, byte j holds scale j and byte j + 4 minimum j,
// under the top two bits of scale j + 4 and of minimum j + 4. Byte j + 8 holds the low four bits of those
// two, the scale's first.
struct SixBitPairs {
  std::uint8_t bytes[12];

  HWY_INLINE void pack(const std::uint8_t* scales, const std::uint8_t* minimums) {
    for (int j = 0; j < 4; ++j) {
      bytes[j] = static_cast<std::uint8_t>(scales[j] | scales[j + 4] >> 4 << 6);
      bytes[j + 4] = static_cast<std::uint8_t>(minimums[j] | minimums[j + 4] >> 4 << 6);
      bytes[j + 8] = static_cast<std::uint8_t>((scales[j + 4] & 15) | (minimums[j + 4] & 15) << 4);
    }
  }

  HWY_INLINE void unpack(std::uint8_t* scales, std::uint8_t* minimums) const {
    for (int j = 0; j < 4; ++j) {
      scales[j] = bytes[j] & 63;
      minimums[j] = bytes[j + 4] & 63;
      scales[j + 4] = static_cast<std::uint8_t>((bytes[j + 8] & 15) | bytes[j] >> 6 << 4);
      minimums[j + 4] = static_cast<std::uint8_t>(bytes[j + 8] >> 4 | bytes[j + 4] >> 6 << 4);
    }
  }
};

struct FourBitCodes {
  static constexpr int kHighest = 15;
  static constexpr EndLevels kCandidates[] = {{-0.15f, 15.15f}, {0.15f, 15.45f}, {-0.3f, 14.85f},
                                              {0, 14.1f},       {0.15f, 15.05f}, {1.05f, 15.1f}};

  Field<256, 0, 4, 32> low_bits;

  HWY_INLINE void pack(const std::uint8_t* codes) { low_bits.pack(codes); }
  HWY_INLINE void unpack(std::uint8_t* codes) const { low_bits.unpack(codes); }
};

struct FiveBitCodes {
  static constexpr int kHighest = 31;
  static constexpr EndLevels kCandidates[] = {
      {0, 31}, {0.9f, 31.15f}, {0.9f, 30.1f}, {0.15f, 31.3f}, {-0.3f, 30.85f}};

  Field<256, 4, 1, 32> high_bits;
  Field<256, 0, 4, 32> low_bits;

  HWY_INLINE void pack(const std::uint8_t* codes) {
    low_bits.pack(codes);
    high_bits.pack(codes);
  }

  HWY_INLINE void unpack(std::uint8_t* codes) const {
    low_bits.unpack(codes);
    high_bits.unpack(codes);
  }
};

template <class Codes>
struct BlockOfEight {
  using Grid = EvenGrid<32, 0, Codes::kHighest, Offset::kNotPositive>;
  static constexpr std::size_t kValues = 256;
  static constexpr UnitSearch kUnitSearch{.most = 63, .first = 57.4f, .step = 0.4f};

  Units units;
  SixBitPairs counts;
  Codes codes;

  static bool encode_tile(Input input, BlockOfEight* block) {
    Tile<Grid> tile;
    if (!search(input, Codes::kCandidates, kUnitSearch, tile)) return false;
    for (std::size_t first = 0; first < kTileSubBlocks; first += 8, ++block) {
      block->units = Units::of(tile, first);
      block->counts.pack(tile.scales + first, tile.minimums + first);
      block->codes.pack(tile.codes.sub_block(first));
    }
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    std::uint8_t scales[8], minimums[8], unpacked[256];
    counts.unpack(scales, minimums);
    codes.unpack(unpacked);
    units.decode<Grid>(scales, minimums, unpacked, out);
  }
};

using BlockQ4_K = BlockOfEight<FourBitCodes>;
using BlockQ5_K = BlockOfEight<FiveBitCodes>;
static_assert(sizeof(BlockQ4_K) == 144 && sizeof(BlockQ5_K) == 176);

WEIGH_BLOCK_CODEC(q2_k, BlockQ2_K)
WEIGH_BLOCK_CODEC(q4_k, BlockQ4_K)
WEIGH_BLOCK_CODEC(q5_k, BlockQ5_K)

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(q2_k)
WEIGH_EXPORT_CODEC(q4_k)
WEIGH_EXPORT_CODEC(q5_k)

}  // namespace weigh::codecs
#endif
