// K-quants: blocks of 256 values, whose sub-blocks have scales that are whole multiples of an F16 unit.
//
//   Q4_K, 144 bytes, 8 sub-blocks of 32:
//     scale unit (ggml's `d`) | minimum unit (`dmin`) | 12 bytes of 6-bit scales and minimums | 128 of
//     nibbles For j < 4, byte j holds scale j and byte j + 4 minimum j, under the top two bits of scale j + 4
//     and of minimum j + 4. Byte j + 8 holds the low four bits of those two, the scale's first. Each 32 bytes
//     of nibbles hold one sub-block in their low halves and the next in their high halves. value = scale unit
//     * scale * code - minimum unit * minimum
//
//   Q6_K, 210 bytes, 16 sub-blocks of 16:
//     128 bytes of nibbles | 64 bytes of high bits | 16 signed scales | scale unit (`d`)
//     Each 128 values take 64 bytes of nibbles, the first 64 values in the low halves, and 32 bytes of high
//     bits, where byte i holds bits 4 and 5 of codes i, i + 32, i + 64 and i + 96, from its low end.
//     value = scale unit * scale * (code - 32)

#include "codecs/families.h"
#include "codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/k_quants.cpp"
#include <hwy/foreach_target.h>

#include "codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

struct BlockQ4_K {
  using SubBlock = Grid<32, 0, 15>;
  static constexpr std::size_t kValues = 256;

  StoredHalf scale_unit, minimum_unit;
  std::uint8_t scales_and_minimums[12];
  std::uint8_t nibbles[128];
};
static_assert(sizeof(BlockQ4_K) == 144);

struct BlockQ6_K {
  using SubBlock = Grid<16, -32, 31>;
  static constexpr std::size_t kValues = 256;

  std::uint8_t nibbles[128];
  std::uint8_t high_bits[64];
  std::int8_t scales[16];
  StoredHalf scale_unit;
};
static_assert(sizeof(BlockQ6_K) == 210);

// A number for each sub-block of a tile.
struct PerSubBlock {
  HWY_ALIGN float at[kTileSubBlocks];

  HWY_INLINE Floats strip(std::size_t index) const { return hn::Load(kFloats, at + index * kLanes); }
  HWY_INLINE void set_strip(std::size_t index, Floats values) {
    hn::Store(values, kFloats, at + index * kLanes);
  }
};

// Gives each sub-block its block's unit: the F16 that is about the largest of `sizes` over `steps`.
// Returns false if a unit overflows.
template <class G>
HWY_INLINE bool choose_units(const PerSubBlock& sizes, float steps, PerSubBlock& units) {
  constexpr std::size_t kSubBlocks = 256 / G::kValues;
  const hn::CappedTag<float, kSubBlocks> part;
  for (std::size_t first = 0; first < kTileSubBlocks; first += kSubBlocks) {
    auto largest = hn::Zero(part);
    for (std::size_t i = 0; i < kSubBlocks; i += hn::Lanes(part)) {
      largest = hn::Max(largest, hn::Load(part, sizes.at + first + i));
    }
    const Floats unit = round_out_to_half(splat(hn::GetLane(hn::MaxOfLanes(part, largest)) / steps));
    if (!fits_half(unit)) return false;
    std::fill_n(units.at + first, kSubBlocks, hn::GetLane(unit));
  }
  return true;
}

// A tile before packing. Scales and minimums are whole numbers of their units.
template <class G>
struct Tile {
  PerSubBlock scale_units, scales, minimum_units, minimums;
  TileCodes<G> codes;
};

HWY_INLINE Floats count_units(Floats size, Floats unit) { return hn::Round(divide_or_zero(size, unit)); }

// Tries the two storable scales around the fitted one, each with the two minimums that best keep the
// middle of the line in place.
template <class G>
HWY_INLINE Line round_line(const Strip<G>& strip, const Line& fitted, Floats scale_unit, Floats minimum_unit,
                           float steps) {
  const Floats zero = splat(0.0f);
  const Floats scale_below = hn::Floor(divide_or_zero(fitted.scale, scale_unit));
  Best best = nothing_tried();
  for (const float scale_step : {0.0f, 1.0f}) {
    const Floats scale = scale_unit * hn::Clamp(scale_below + splat(scale_step), zero, splat(steps));
    const Floats minimum = (scale - fitted.scale) * splat(G::kHighest / 2.0f) - fitted.offset;
    const Floats minimum_below = hn::Floor(divide_or_zero(minimum, minimum_unit));
    for (const float minimum_step : {0.0f, 1.0f}) {
      const Floats units = hn::Clamp(minimum_below + splat(minimum_step), zero, splat(steps));
      try_line(strip, {scale, hn::Neg(minimum_unit * units)}, best);
    }
  }
  return best.line;
}

// For types with a scale and a minimum of up to `steps` units each.
template <class G>
HWY_INLINE bool search_affine(Input input, std::span<const EndCodes> candidates, float steps, Tile<G>& tile) {
  Strip<G> strips[kTileStrips];
  PerSubBlock scales, minimums;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    if (!load_strip(input.from(i * kLanes * G::kValues), strips[i])) return false;
    const Line fitted = fit_line(strips[i], candidates);
    scales.set_strip(i, fitted.scale);
    minimums.set_strip(i, hn::Neg(fitted.offset));
  }
  if (!choose_units<G>(scales, steps, tile.scale_units) ||
      !choose_units<G>(minimums, steps, tile.minimum_units)) {
    return false;
  }
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    const Floats scale_unit = tile.scale_units.strip(i);
    const Floats minimum_unit = tile.minimum_units.strip(i);
    const Line fitted{scales.strip(i), hn::Neg(minimums.strip(i))};
    const Line line = round_line(strips[i], fitted, scale_unit, minimum_unit, steps);
    tile.scales.set_strip(i, count_units(line.scale, scale_unit));
    tile.minimums.set_strip(i, count_units(hn::Neg(line.offset), minimum_unit));
    store_codes(strips[i], line, 0, tile.codes.strip(i));
  }
  return true;
}

struct SymmetricSearch {
  float steps;          // a scale has up to this many units, of either sign
  float coarsest_code;  // the block's extreme value has this code at the largest scale
  float finest_code;    // a sub-block's extreme value has about this code at the first scale tried
  int candidates;
};

// For types with a signed scale alone. One unit moves the outer codes by a good part of a step, which
// would undo a free fit, so successive storable scales are tried instead.
template <class G>
HWY_INLINE bool search_symmetric(Input input, const SymmetricSearch& search, Tile<G>& tile) {
  Strip<G> strips[kTileStrips];
  PerSubBlock extremes;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    if (!load_strip(input.from(i * kLanes * G::kValues), strips[i])) return false;
    extremes.set_strip(i, hn::Abs(extreme_value(strips[i])));
  }
  if (!choose_units<G>(extremes, search.steps * search.coarsest_code, tile.scale_units)) return false;
  for (std::size_t i = 0; i < kTileStrips; ++i) {
    const Floats unit = tile.scale_units.strip(i);
    // The extreme value goes to the negative side, which has one more code.
    const Floats signed_unit = hn::CopySign(unit, hn::Neg(extreme_value(strips[i])));
    Floats units = hn::Min(count_units(extremes.strip(i), unit * splat(search.finest_code)),
                           splat(search.steps + 1 - static_cast<float>(search.candidates)));
    Best best = nothing_tried();
    for (int j = 0; j < search.candidates; ++j, units += splat(1.0f)) {
      try_line(strips[i], through_zero(signed_unit * units), best);
    }
    tile.scales.set_strip(i, count_units(best.line.scale, unit));
    store_codes(strips[i], best.line, -G::kLowest, tile.codes.strip(i));
  }
  return true;
}

HWY_INLINE void pack_six_bit_pairs(const float* scales, const float* minimums, std::uint8_t* out) {
  for (int j = 0; j < 4; ++j) {
    const int upper_scale = static_cast<int>(scales[j + 4]);
    const int upper_minimum = static_cast<int>(minimums[j + 4]);
    out[j] = static_cast<std::uint8_t>(static_cast<int>(scales[j]) | upper_scale >> 4 << 6);
    out[j + 4] = static_cast<std::uint8_t>(static_cast<int>(minimums[j]) | upper_minimum >> 4 << 6);
    out[j + 8] = static_cast<std::uint8_t>((upper_scale & 15) | (upper_minimum & 15) << 4);
  }
}

HWY_INLINE void unpack_six_bit_pairs(const std::uint8_t* bytes, float* scales, float* minimums) {
  for (int j = 0; j < 4; ++j) {
    scales[j] = static_cast<float>(bytes[j] & 63);
    minimums[j] = static_cast<float>(bytes[j + 4] & 63);
    scales[j + 4] = static_cast<float>((bytes[j + 8] & 15) | bytes[j] >> 6 << 4);
    minimums[j + 4] = static_cast<float>(bytes[j + 8] >> 4 | bytes[j + 4] >> 6 << 4);
  }
}

bool encode_q4_k_tile(Input input, BlockQ4_K* blocks) {
  // Tuned on trained and on heavy-tailed weights. Three more candidates gain 0.3% in squared error, and
  // rounding again with the best line 0.1%.
  static constexpr EndCodes kCandidates[] = {{0.15f, 15},      {-0.1f, 14.7f}, {0, 15.4f},
                                             {-0.35f, 15.05f}, {0.85f, 14.8f}, {0, 14.1f}};
  Tile<BlockQ4_K::SubBlock> tile;
  if (!search_affine(input, kCandidates, /*steps=*/63, tile)) return false;
  for (std::size_t first = 0; first < kTileSubBlocks; first += 8) {
    BlockQ4_K& block = blocks[first / 8];
    block.scale_unit = to_stored_half(tile.scale_units.at[first]);
    block.minimum_unit = to_stored_half(tile.minimum_units.at[first]);
    pack_six_bit_pairs(tile.scales.at + first, tile.minimums.at + first, block.scales_and_minimums);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < 128; i += 8) {
      const std::uint8_t* codes = tile.codes.sub_block(first + i / 32 * 2) + i % 32;
      store_eight(load_eight(codes) | load_eight(codes + 32) << 4, block.nibbles + i);
    }
  }
  return true;
}

bool encode_q6_k_tile(Input input, BlockQ6_K* block) {
  constexpr SymmetricSearch kSearch{
      .steps = 127, .coarsest_code = 30.75f, .finest_code = 32.1f, .candidates = 8};
  Tile<BlockQ6_K::SubBlock> tile;
  if (!search_symmetric(input, kSearch, tile)) return false;
  block->scale_unit = to_stored_half(tile.scale_units.at[0]);
  for (std::size_t i = 0; i < 16; ++i) block->scales[i] = static_cast<std::int8_t>(tile.scales.at[i]);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < 64; i += 8) {
    const std::uint8_t* codes = tile.codes.sub_block(i / 32 * 8) + i % 32;
    std::uint8_t* nibbles = block->nibbles + i / 32 * 64 + i % 32;
    const std::uint64_t a = load_eight(codes), b = load_eight(codes + 32);
    const std::uint64_t c = load_eight(codes + 64), d = load_eight(codes + 96);
    store_eight(bit_field(a, 0, 4) | bit_field(c, 0, 4) << 4, nibbles);
    store_eight(bit_field(b, 0, 4) | bit_field(d, 0, 4) << 4, nibbles + 32);
    store_eight(
        bit_field(a, 4, 2) | bit_field(b, 4, 2) << 2 | bit_field(c, 4, 2) << 4 | bit_field(d, 4, 2) << 6,
        block->high_bits + i);
  }
  return true;
}

bool encode_q4_k_simd(Input input, std::size_t count, std::byte* out) {
  return encode_tiles(input, count, out, encode_q4_k_tile);
}

bool encode_q6_k_simd(Input input, std::size_t count, std::byte* out) {
  return encode_tiles(input, count, out, encode_q6_k_tile);
}

void decode_q4_k_simd(const std::byte* bytes, std::size_t count, float* out) {
  const auto* block = reinterpret_cast<const BlockQ4_K*>(bytes);
  for (const float* end = out + count; out != end; out += BlockQ4_K::kValues, ++block) {
    std::uint8_t codes[256];
#pragma GCC unroll 32
    for (int i = 0; i < 256; i += 8) {
      store_eight(bit_field(load_eight(block->nibbles + i / 64 * 32 + i % 32), i / 32 % 2 * 4, 4), codes + i);
    }
    float scales[8], minimums[8];
    unpack_six_bit_pairs(block->scales_and_minimums, scales, minimums);
    const float scale_unit = from_stored_half(block->scale_unit);
    const float minimum_unit = from_stored_half(block->minimum_unit);
    for (int j = 0; j < 8; ++j) {
      decode_affine<32>(codes + 32 * j, scale_unit * scales[j], -(minimum_unit * minimums[j]), out + 32 * j);
    }
  }
}

void decode_q6_k_simd(const std::byte* bytes, std::size_t count, float* out) {
  const auto* block = reinterpret_cast<const BlockQ6_K*>(bytes);
  for (const float* end = out + count; out != end; out += BlockQ6_K::kValues, ++block) {
    std::uint8_t codes[256];
#pragma GCC unroll 32
    for (int i = 0; i < 256; i += 8) {
      const std::uint64_t low =
          bit_field(load_eight(block->nibbles + i / 128 * 64 + i % 64), i / 64 % 2 * 4, 4);
      const std::uint64_t high =
          bit_field(load_eight(block->high_bits + i / 128 * 32 + i % 32), i / 32 % 4 * 2, 2);
      store_eight(low | high << 4, codes + i);
    }
    const float unit = from_stored_half(block->scale_unit);
    for (int j = 0; j < 16; ++j) {
      decode_symmetric<16>(codes + 16 * j, unit * static_cast<float>(block->scales[j]), 32, out + 16 * j);
    }
  }
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

WEIGH_EXPORT_CODEC(q4_k)
WEIGH_EXPORT_CODEC(q6_k)

}  // namespace weigh::codecs
#endif
