// The levels that a sub-block's codes stand for. A value decodes as scale * level + offset.
//
// A grid gives `level`, the level nearest to a number; `code`, that level's code in the low byte of each
// lane; and `level_of`, the reverse. Levels are whole numbers of at most seven bits and a sign.
#if defined(WEIGH_CODECS_GRIDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_GRIDS_INL_H
#undef WEIGH_CODECS_GRIDS_INL_H
#else
#define WEIGH_CODECS_GRIDS_INL_H
#endif

#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

enum class Offset : std::uint8_t { kNone, kNotPositive, kAny };

// Every whole number from kLowest to kHighest, stored with kZeroCode added. kMayClip is false where every
// scale that is tried spans all the values.
template <std::size_t kValuesIn, int kLowest, int kHighestIn, Offset kOffsetIn = Offset::kNone,
          int kZeroCode = -kLowest, bool kMayClip = true>
struct EvenGrid {
  static constexpr std::size_t kValues = kValuesIn;
  static constexpr int kHighest = kHighestIn;
  static constexpr Offset kOffset = kOffsetIn;

  // Clamps the floats' bits as integers, which leaves the multipliers free for the sums. As unsigned
  // integers, negative floats lie above all others, in order of magnitude.
  static HWY_INLINE Floats level(Floats number) {
    const Floats nearest = hn::Round(number);
    if constexpr (!kMayClip) return nearest;
    const Ints capped = hn::Min(hn::BitCast(kInts, nearest), hn::BitCast(kInts, splat(kHighest)));
    if constexpr (kLowest == 0) return hn::BitCast(kFloats, hn::Max(capped, hn::Zero(kInts)));
    return from_bits(hn::Min(hn::BitCast(kWords, capped), bits_of(splat(kLowest))));
  }

  // From 2^23 on, a float's low bits count ones.
  static HWY_INLINE Words code(Floats number) {
    return bits_of(level(number) + splat(0x1.8p23f + kZeroCode));
  }

  static HWY_INLINE Floats level_of(Ints code) { return hn::ConvertTo(kFloats, code - integer(kZeroCode)); }
};

// The sixteen levels of IQ4_NL and IQ4_XS, which lie closer together near zero.
struct UnevenGrid {
  static constexpr std::size_t kValues = 32;
  static constexpr Offset kOffset = Offset::kNone;
  static constexpr int kLowest = -127;
  alignas(16) static constexpr std::uint8_t kAboveLowest[16] = {0,   23,  44,  62,  78,  92,  105, 117,
                                                                128, 140, 152, 165, 180, 196, 216, 240};

  // A straight line through the levels is never a whole code off, so it leaves two neighbours to choose
  // from. Positions are counted in halves from the lowest level, which makes the midpoints whole.
  static HWY_INLINE Words code(Floats number) {
    const Floats halves = number + number - splat(2 * kLowest);
    const Floats guess = hn::Clamp((halves - splat(20.3f)) * splat(1 / 28.2f), splat(1.0f), splat(15.0f));
    const Ints above = hn::BitCast(kInts, guess + splat(0x1.8p23f)) & integer(15);
    const Ints midpoint = look_up(kAboveLowest, above - integer(1)) + look_up(kAboveLowest, above);
    const auto is_below = hn::RebindMask(kInts, halves < hn::ConvertTo(kFloats, midpoint));
    return hn::BitCast(kWords, above + hn::VecFromMask(kInts, is_below));
  }

  static HWY_INLINE Floats level_of(Ints code) {
    return hn::ConvertTo(kFloats, look_up(kAboveLowest, code) + integer(kLowest));
  }

  static HWY_INLINE Floats level(Floats number) { return level_of(hn::BitCast(kInts, code(number))); }
};

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
