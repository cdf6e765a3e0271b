// The searches for scales that all block types share.
//
// Each lane works on a sub-block of its own, so there are no branches and no sums across lanes, and the
// result does not depend on the width of the vectors. A candidate is rounded once; a few weighted sums
// over its codes then give its error, and the best scale for those codes, in closed form.
//
// MulAdd is fused on some CPUs only. It is used just where the product is exact, so both kinds agree.
#if defined(WEIGH_CODECS_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_SEARCH_INL_H
#undef WEIGH_CODECS_SEARCH_INL_H
#else
#define WEIGH_CODECS_SEARCH_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>

#include "codecs/families.h"
#include "codecs/lanes-inl.h"
#include "codecs/packing.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// How much the squared error of a value counts, given its magnitude over the root mean square of its
// sub-block. Every search minimises the error under this weighting. It must be positive.
HWY_INLINE Floats error_weight(Floats relative_magnitude) { return splat(1.0f) + relative_magnitude; }

// Sub-blocks of kValues values, whose codes run from kLowest to kHighest. kMayClip is false where
// every line that is tried spans all the values.
template <std::size_t kValuesIn, int kLowestIn, int kHighestIn, bool kMayClipIn = true>
struct Grid {
  static constexpr std::size_t kValues = kValuesIn;
  static constexpr int kLowest = kLowestIn;
  static constexpr int kHighest = kHighestIn;
  static constexpr bool kMayClip = kMayClipIn;
  static_assert(kValues % 16 == 0 && -128 <= kLowest && kLowest <= 0 && kHighest <= 127);
};

// kLanes sub-blocks, one in each lane. The searches take each value's weight from here, and accept any
// that are not negative and average about 1.
template <class G>
struct Strip {
  Floats value[G::kValues];
  Floats weight[G::kValues];          // 10 significant bits: its product with a squared code is exact
  Floats weighted_value[G::kValues];  // 17 significant bits: its product with a code is exact
  Floats lowest, highest;
  Floats sum_weight, sum_weighted_value;

  // GCC would compile an implicit constructor for the baseline CPU, and then fail to inline NEON's.
  HWY_INLINE Strip() {}
};

template <int kBits>
HWY_INLINE Floats keep_significant_bits(Floats values) {
  return from_bits(bits_of(values) & word(~0U << (24 - kBits)));
}

// Zero where the divisor is so small that every type stores zeros anyway.
HWY_INLINE Floats divide_or_zero(Floats dividend, Floats divisor) {
  return hn::IfThenElseZero(hn::Abs(divisor) > splat(1e-18f), dividend / divisor);
}

HWY_INLINE Floats inverse_or_zero(Floats divisor) { return divide_or_zero(splat(1.0f), divisor); }

// The next F16 away from zero, as if its exponent had no upper limit. Rounding a scale to nearest instead
// would clip the largest values, badly so among the subnormals.
HWY_INLINE Floats round_out_to_half(Floats values) {
  constexpr std::uint32_t kDropped = (1U << kHalfDroppedBits) - 1;
  const Floats magnitude = hn::Abs(values);
  const Floats normal = from_bits((bits_of(magnitude) + word(kDropped)) & word(~kDropped));
  const Floats subnormal = hn::Ceil(magnitude * splat(1 / kHalfQuantum)) * splat(kHalfQuantum);
  const Floats rounded = hn::IfThenElse(magnitude < splat(kMinNormalHalf), subnormal, normal);
  return hn::IfThenElseZero(magnitude > splat(0.0f), hn::CopySignToAbs(rounded, values));  // never -0
}

HWY_INLINE bool fits_half(Floats values) { return hn::AllTrue(kFloats, hn::Abs(values) <= splat(kMaxHalf)); }

// Sets the weights to the importances over their sub-block's mean. None is zero, so that no value is
// left out of the fit altogether.
template <class G>
HWY_INLINE void load_importance(const float* importance, Strip<G>& strip) {
  Floats sum = splat(0.0f);
  for (std::size_t i = 0; i < G::kValues; i += 4) {
    Floats x[4];
    load_columns(importance + i, G::kValues, x);
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) strip.weight[i + j] = x[j];
    sum += (x[0] + x[1]) + (x[2] + x[3]);
  }
  const Floats inverse_mean = inverse_or_zero(sum * splat(1.0f / G::kValues));
  for (Floats& weight : strip.weight) weight = weight * inverse_mean + splat(1e-3f);
}

// Returns false if a value is NaN, or so large that the sums could overflow.
template <class G>
HWY_INLINE bool load_strip(Input input, Strip<G>& strip) {
  Floats lowest = splat(std::numeric_limits<float>::max());
  Floats highest = hn::Neg(lowest);
  Floats sum_squares = splat(0.0f);
  for (std::size_t i = 0; i < G::kValues; i += 4) {
    Floats x[4];
    load_columns(input.values + i, G::kValues, x);
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) strip.value[i + j] = x[j];
    lowest = hn::Min(lowest, hn::Min(hn::Min(x[0], x[1]), hn::Min(x[2], x[3])));
    highest = hn::Max(highest, hn::Max(hn::Max(x[0], x[1]), hn::Max(x[2], x[3])));
    sum_squares += (x[0] * x[0] + x[1] * x[1]) + (x[2] * x[2] + x[3] * x[3]);
  }
  if (!hn::AllTrue(kFloats, sum_squares < splat(1e24f))) return false;

  if (input.importance != nullptr) load_importance(input.importance, strip);
  const Floats inverse_rms = inverse_or_zero(hn::Sqrt(sum_squares * splat(1.0f / G::kValues)));
  Floats sum_weight = splat(0.0f);
  Floats sum_weighted_value = splat(0.0f);
  for (std::size_t first = 0; first < G::kValues; first += 4) {
#pragma GCC unroll 4
    for (std::size_t j = 0; j < 4; ++j) {
      const std::size_t i = first + j;
      const Floats own = error_weight(hn::Abs(strip.value[i]) * inverse_rms);
      const Floats weight =
          keep_significant_bits<10>(input.importance == nullptr ? own : own * strip.weight[i]);
      const Floats weighted_value = keep_significant_bits<17>(weight * strip.value[i]);
      strip.weight[i] = weight;
      strip.weighted_value[i] = weighted_value;
      sum_weight += weight;
      sum_weighted_value += weighted_value;
    }
  }
  strip.lowest = lowest;
  strip.highest = highest;
  strip.sum_weight = sum_weight;
  strip.sum_weighted_value = sum_weighted_value;
  return true;
}

// The value of the largest magnitude, with its sign.
template <class G>
HWY_INLINE Floats extreme_value(const Strip<G>& strip) {
  return hn::IfThenElse(strip.highest > hn::Neg(strip.lowest), strip.highest, strip.lowest);
}

// A sub-block decodes as scale * code + offset. Grids with negative codes leave the offset zero.
struct Line {
  Floats scale, offset;
};

HWY_INLINE Line through_zero(Floats scale) { return {scale, splat(0.0f)}; }

// Rounds values to the nearest codes of a line.
template <class G>
struct Rounder {
  Floats inverse_scale, offset;

  HWY_INLINE explicit Rounder(const Line& line)
      : inverse_scale(inverse_or_zero(line.scale)), offset(line.offset) {}

  // Clamps the floats' bits as integers, which leaves the multipliers free for the sums. As unsigned
  // integers, negative floats lie above all others, in order of magnitude.
  HWY_INLINE Floats operator()(Floats value) const {
    if constexpr (G::kLowest == 0) value -= offset;
    const Floats nearest = hn::Round(value * inverse_scale);
    if constexpr (!G::kMayClip) return nearest;
    const Ints code = hn::Min(hn::BitCast(kInts, nearest), hn::BitCast(kInts, splat(G::kHighest)));
    if constexpr (G::kLowest == 0) return hn::BitCast(kFloats, hn::Max(code, hn::Zero(kInts)));
    return from_bits(hn::Min(hn::BitCast(kWords, code), bits_of(splat(G::kLowest))));
  }
};

// Weighted sums over a sub-block.
struct Sums {
  Floats code, code_squared, code_value;
};

template <class G>
HWY_INLINE Sums sum_codes(const Strip<G>& strip, const Line& line) {
  const Rounder<G> round(line);
  Sums sums{splat(0.0f), splat(0.0f), splat(0.0f)};
  for (std::size_t first = 0; first < G::kValues; first += 4) {
#pragma GCC unroll 4
    for (std::size_t j = 0; j < 4; ++j) {
      const std::size_t i = first + j;
      const Floats code = round(strip.value[i]);
      const Floats weighted_code = strip.weight[i] * code;
      if constexpr (G::kLowest == 0) sums.code += weighted_code;
      sums.code_squared = hn::MulAdd(weighted_code, code, sums.code_squared);
      sums.code_value = hn::MulAdd(strip.weighted_value[i], code, sums.code_value);
    }
  }
  return sums;
}

// The weighted squared error, less the weighted sum of squared values, which all candidates share.
template <class G>
HWY_INLINE Floats error_of(const Strip<G>& strip, const Sums& sums, const Line& line) {
  const Floats two = splat(2.0f);
  const Floats error = line.scale * (line.scale * sums.code_squared - two * sums.code_value);
  if constexpr (G::kLowest < 0) return error;
  return error + line.offset * (line.offset * strip.sum_weight +
                                two * (line.scale * sums.code - strip.sum_weighted_value));
}

// The line with the least error for the codes that were summed. Its offset is never positive.
template <class G>
HWY_INLINE Line least_squares(const Strip<G>& strip, const Sums& sums) {
  const Floats scale_alone = divide_or_zero(sums.code_value, sums.code_squared);
  if constexpr (G::kLowest < 0) return through_zero(scale_alone);
  const Floats mean_code = divide_or_zero(sums.code, strip.sum_weight);
  const Floats spread = sums.code_squared - mean_code * sums.code;
  const Floats slope = (sums.code_value - mean_code * strip.sum_weighted_value) / spread;
  // With equal codes the spread is only rounding noise.
  const Floats scale = hn::IfThenElseZero(spread > splat(1e-5f) * sums.code_squared, slope);
  const Floats offset = divide_or_zero(strip.sum_weighted_value - scale * sums.code, strip.sum_weight);
  const auto positive = offset > splat(0.0f);
  return {hn::IfThenElse(positive, scale_alone, scale), hn::IfThenZeroElse(positive, offset)};
}

// The best line so far in each lane. The first of equals stays.
struct Best {
  Line line;
  Floats error;
};

HWY_INLINE Best nothing_tried() {
  return {through_zero(splat(0.0f)), splat(std::numeric_limits<float>::max())};
}

HWY_INLINE void keep_better(const Line& line, Floats error, Best& best) {
  const auto better = error < best.error;
  best.line.scale = hn::IfThenElse(better, line.scale, best.line.scale);
  best.line.offset = hn::IfThenElse(better, line.offset, best.line.offset);
  best.error = hn::IfThenElse(better, error, best.error);
}

// Tries a line as it is: for one that the type can store.
template <class G>
HWY_INLINE void try_line(const Strip<G>& strip, const Line& line, Best& best) {
  keep_better(line, error_of(strip, sum_codes(strip, line), line), best);
}

// Rounds with one line, then tries the line that best fits those codes.
template <class G>
HWY_INLINE void try_refitted(const Strip<G>& strip, const Line& start, Best& best) {
  const Sums sums = sum_codes(strip, start);
  const Line line = least_squares(strip, sums);
  keep_better(line, error_of(strip, sums, line), best);
}

// Fits a scale alone. Each candidate maps the extreme value to one of `extreme_codes`.
template <class G>
HWY_INLINE Floats fit_scale(const Strip<G>& strip, std::span<const float> extreme_codes) {
  const Floats extreme = extreme_value(strip);
  Best best = nothing_tried();
  for (const float code : extreme_codes) try_refitted(strip, through_zero(extreme * splat(1 / code)), best);
  return best.line.scale;
}

// The codes that a candidate maps the lowest and the highest value to.
struct EndCodes {
  float low, high;
};

// Fits a scale and an offset.
template <class G>
HWY_INLINE Line fit_line(const Strip<G>& strip, std::span<const EndCodes> candidates) {
  const Floats lowest = hn::Min(strip.lowest, splat(0.0f));
  Best best = nothing_tried();
  for (const EndCodes& ends : candidates) {
    const Floats scale = (strip.highest - lowest) * splat(1 / (ends.high - ends.low));
    try_refitted(strip, {scale, lowest - scale * splat(ends.low)}, best);
  }
  return best.line;
}

// Writes the low byte of code + zero_code for each value of the strip, in the values' stored order.
template <class G>
HWY_INLINE void store_codes(const Strip<G>& strip, const Line& line, int zero_code, std::uint32_t* out) {
  const Rounder<G> round(line);
  const Floats to_low_bits = splat(0x1.8p23f + static_cast<float>(zero_code));
  for (std::size_t i = 0; i < G::kValues; i += 16) {
    Words columns[4];
#pragma GCC unroll 4
    for (std::size_t column = 0; column < 4; ++column) {
      Words code[4];
#pragma GCC unroll 4
      for (std::size_t j = 0; j < 4; ++j) {
        code[j] = bits_of(round(strip.value[i + 4 * column + j]) + to_low_bits) & word(0xFF);
      }
      columns[column] =
          code[0] | hn::ShiftLeft<8>(code[1]) | hn::ShiftLeft<16>(code[2]) | hn::ShiftLeft<24>(code[3]);
    }
    store_columns(columns, G::kValues / 4, out + i / 4);
  }
}

// Encoders take a tile at a time: enough sub-blocks for the widest vector, and for the largest block.
inline constexpr std::size_t kTileSubBlocks = 16;
inline constexpr std::size_t kTileStrips = kTileSubBlocks / kLanes;

// A byte for each value of a tile.
template <class G>
struct TileCodes {
  HWY_ALIGN std::uint32_t words[kTileSubBlocks * G::kValues / 4];

  HWY_INLINE std::uint32_t* strip(std::size_t index) { return words + index * kLanes * G::kValues / 4; }
  HWY_INLINE const std::uint8_t* sub_block(std::size_t index) const {
    return reinterpret_cast<const std::uint8_t*>(words) + index * G::kValues;
  }
};

// A tile is read across its sub-blocks, a pattern that the CPU's own prefetcher does not follow.
template <std::size_t kCount>
HWY_INLINE void prefetch(const float* values) {
  constexpr std::size_t kCacheLineValues = 64 / sizeof(float);
#pragma GCC unroll 32
  for (std::size_t i = 0; i < kCount; i += kCacheLineValues) hwy::Prefetch(values + i);
}

// Runs `encode_tile(values, blocks)` over all values, padding the last tile with zeros.
template <class Block>
HWY_INLINE bool encode_tiles(Input input, std::size_t count, std::byte* out,
                             bool (*encode_tile)(Input, Block*)) {
  constexpr std::size_t kTileValues = kTileSubBlocks * Block::SubBlock::kValues;
  constexpr std::size_t kTileBlocks = kTileValues / Block::kValues;
  auto* blocks = reinterpret_cast<Block*>(out);
  for (; count >= kTileValues; count -= kTileValues, input = input.from(kTileValues), blocks += kTileBlocks) {
    if (count >= 2 * kTileValues) prefetch<kTileValues>(input.values + kTileValues);
    if (!encode_tile(input, blocks)) return false;
  }
  if (count == 0) return true;
  float padded[kTileValues] = {};
  float padded_importance[kTileValues] = {};
  Block last[kTileBlocks];
  std::copy_n(input.values, count, padded);
  if (input.importance != nullptr) std::copy_n(input.importance, count, padded_importance);
  if (!encode_tile({padded, input.importance == nullptr ? nullptr : padded_importance}, last)) return false;
  std::copy_n(last, count / Block::kValues, blocks);
  return true;
}

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
