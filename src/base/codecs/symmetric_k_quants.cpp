// Blocks of 256 values whose sub-blocks each have a signed scale, as a whole multiple of an F16 unit
// (ggml's `d`):
//
//   value = unit * scale * level

#include "base/codecs/families.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/symmetric_k_quants.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/units-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

// Six-bit scales are stored with this added.
constexpr int kScaleBias = 32;

// A tile before packing. Scales are whole numbers of their units.
template <class G>
struct Tile {
  PerSubBlock units, scales;
  TileCodes<G> codes;

  HWY_INLINE void set_strip(std::size_t index, const Strip<G::kValues>& strip, const Line& line) {
    scales.set_strip(index, count_units(line.scale, units.strip(index)));
    codes.set_strip(index, strip, line);
  }
};

// For scales of six bits: fits each freely, chooses the unit, and tries the two storable scales around
// the fitted one.
template <class G>
HWY_INLINE bool search_fitted(Input input, std::span<const float> extreme_levels, Tile<G>& tile) {
  constexpr UnitSearch kUnitSearch{.most = 31, .first = 28, .step = 0.25f};
  Strip<G::kValues> strips[kTileStrips];
  PerSubBlock fitted;
  Wishes wishes;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    if (!load_strip(input.from(i * kLanes * G::kValues), strips[i])) return false;
    const Fit fit = fit_scale<G>(strips[i], extreme_levels);
    fitted.set_strip(i, fit.line.scale);
    wishes.set_strip(i, hn::Abs(fit.line.scale), fit.stiffness, strips[i].weight_unit);
  }
  if (!choose_units<G>(wishes, kUnitSearch, tile.units)) return false;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    const Floats unit = tile.units.strip(i);
    Floats count = hn::Clamp(hn::Floor(divide_or_zero(fitted.strip(i), unit)), splat(-32.0f), splat(30.0f));
    Fit best = nothing_tried();
    for (int j = 0; j < 2; ++j, count += splat(1.0f))
      try_line<G>(strips[i], through_zero(unit * count), best);
    tile.set_strip(i, strips[i], best.line);
  }
  return true;
}

// For Q6_K. One unit moves the outer levels by a good part of a step, which would undo a free fit, so
// successive storable scales are tried instead.
template <class G>
HWY_INLINE bool search_storable(Input input, Tile<G>& tile) {
  constexpr float kMostUnits = 127;
  constexpr float kCoarsestLevel = 30.75f;  // of the block's extreme value, at the largest scale
  constexpr float kFinestLevel = 32.1f;     // of a sub-block's extreme value, at about the first scale tried
  constexpr int kCandidates = 8;
  Strip<G::kValues> strips[kTileStrips];
  PerSubBlock extremes;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    if (!load_strip(input.from(i * kLanes * G::kValues), strips[i])) return false;
    extremes.set_strip(i, hn::Abs(extreme_value(strips[i])));
  }
  const Floats unit =
      round_out_to_half(splat(largest_of<kTileSubBlocks>(extremes.at) / (kMostUnits * kCoarsestLevel)));
  if (!fits_half(unit)) return false;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    // The extreme value goes to the negative side, which has one more level.
    const Floats signed_unit = hn::CopySign(unit, hn::Neg(extreme_value(strips[i])));
    Floats count = hn::Min(count_units(extremes.strip(i), unit * splat(kFinestLevel)),
                           splat(kMostUnits + 1 - kCandidates));
    Fit best = nothing_tried();
    for (int j = 0; j < kCandidates; ++j, count += splat(1.0f)) {
      try_line<G>(strips[i], through_zero(signed_unit * count), best);
    }
    tile.units.set_strip(i, unit);
    tile.set_strip(i, strips[i], best.line);
  }
  return true;
}

template <class G, class Scale>
HWY_INLINE void decode_scaled(StoredHalf stored_unit, const Scale* scales, int bias,
                              const std::uint8_t* codes, float* out) {
  const float unit = from_stored_half(stored_unit);
  for (std::size_t j = 0; j < 256 / G::kValues; ++j) {
    decode_sub_block<G>(codes + j * G::kValues, unit * static_cast<float>(scales[j] - bias), 0,
                        out + j * G::kValues);
  }
}

struct BlockQ3_K {
  using Grid = EvenGrid<16, -4, 3>;
  static constexpr std::size_t kValues = 256;
  static constexpr float kExtremeLevels[] = {-4.1f, -3.2f, -4.6f, -3.8f, -5.4f, 4.3f, -4.3f};

  Field<256, 2, 1, 32> high_bits;
  Field<256, 0, 2, 32> low_bits;
  Field<16, 0, 4, 8> scale_low_bits;
  Field<16, 4, 2, 4> scale_high_bits;
  StoredHalf unit;

  static bool encode_tile(Input input, BlockQ3_K* block) {
    Tile<Grid> tile;
    if (!search_fitted(input, kExtremeLevels, tile)) return false;
    std::uint8_t scales[kTileSubBlocks];
    store_counts(tile.scales, kScaleBias, scales);
    block->high_bits.pack(tile.codes.sub_block(0));
    block->low_bits.pack(tile.codes.sub_block(0));
    block->scale_low_bits.pack(scales);
    block->scale_high_bits.pack(scales);
    block->unit = to_stored_half(tile.units.at[0]);
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    std::uint8_t scales[16], codes[256];
    scale_low_bits.unpack(scales);
    scale_high_bits.unpack(scales);
    low_bits.unpack(codes);
    high_bits.unpack(codes);
    decode_scaled<Grid>(unit, scales, kScaleBias, codes, out);
  }
};
static_assert(sizeof(BlockQ3_K) == 110);

struct BlockQ6_K {
  using Grid = EvenGrid<16, -32, 31>;
  static constexpr std::size_t kValues = 256;

  Field<256, 0, 4, 64> low_bits;
  Field<256, 4, 2, 32> high_bits;
  std::int8_t scales[16];
  StoredHalf unit;

  static bool encode_tile(Input input, BlockQ6_K* block) {
    Tile<Grid> tile;
    if (!search_storable(input, tile)) return false;
    block->low_bits.pack(tile.codes.sub_block(0));
    block->high_bits.pack(tile.codes.sub_block(0));
    store_counts(tile.scales, 0, reinterpret_cast<std::uint8_t*>(block->scales));
    block->unit = to_stored_half(tile.units.at[0]);
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    std::uint8_t codes[256];
    low_bits.unpack(codes);
    high_bits.unpack(codes);
    decode_scaled<Grid>(unit, scales, 0, codes, out);
  }
};
static_assert(sizeof(BlockQ6_K) == 210);

struct BlockIQ4_XS {
  using Grid = UnevenGrid;
  static constexpr std::size_t kValues = 256;

  StoredHalf unit;
  Field<8, 4, 2, 1> scale_high_bits;
  Field<8, 0, 4, 1> scale_low_bits;
  Field<256, 0, 4, 16> nibbles;

  static bool encode_tile(Input input, BlockIQ4_XS* block) {
    Tile<Grid> tile;
    if (!search_fitted(input, kUnevenExtremeLevels, tile)) return false;
    std::uint8_t scales[kTileSubBlocks];
    store_counts(tile.scales, kScaleBias, scales);
    for (std::size_t first = 0; first < kTileSubBlocks; first += 8, ++block) {
      block->unit = to_stored_half(tile.units.at[first]);
      block->scale_high_bits.pack(scales + first);
      block->scale_low_bits.pack(scales + first);
      block->nibbles.pack(tile.codes.sub_block(first));
    }
    return true;
  }

  HWY_INLINE void decode(float* out) const {
    std::uint8_t scales[8], codes[256];
    scale_low_bits.unpack(scales);
    scale_high_bits.unpack(scales);
    nibbles.unpack(codes);
    decode_scaled<Grid>(unit, scales, kScaleBias, codes, out);
  }
};
static_assert(sizeof(BlockIQ4_XS) == 136);

WEIGH_BLOCK_CODEC(q3_k, BlockQ3_K)
WEIGH_BLOCK_CODEC(q6_k, BlockQ6_K)
WEIGH_BLOCK_CODEC(iq4_xs, BlockIQ4_XS)

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(q3_k)
WEIGH_EXPORT_CODEC(q6_k)
WEIGH_EXPORT_CODEC(iq4_xs)

}  // namespace weigh::codecs
#endif
