// Chooses the F16 unit that the scales of a block of 256 values are whole multiples of.
#if defined(WEIGH_CODECS_UNITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_UNITS_INL_H
#undef WEIGH_CODECS_UNITS_INL_H
#else
#define WEIGH_CODECS_UNITS_INL_H
#endif

#include "base/codecs/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// What the sub-blocks of a tile would like to store. Missing `size` by x costs about
// stiffness * weight_unit * x^2.
struct Wishes {
  PerSubBlock size, stiffness, weight_unit;

  HWY_INLINE void set_strip(std::size_t index, Floats sizes, Floats stiffnesses, Floats weight_units) {
    size.set_strip(index, sizes);
    stiffness.set_strip(index, stiffnesses);
    weight_unit.set_strip(index, weight_units);
  }
};

// A size is stored as up to `most` units. The units tried make the largest size `first` units, then `step`
// more, and so on; past `most`, the largest is cut short for the sake of the others.
struct UnitSearch {
  float most, first, step;
};

template <std::size_t kCount>
HWY_INLINE float largest_of(const float* numbers) {
  const hn::CappedTag<float, kCount> part;
  auto largest = hn::Zero(part);
  for (std::size_t i = 0; i < kCount; i += hn::Lanes(part))
    largest = hn::Max(largest, hn::Load(part, numbers + i));
  return hn::GetLane(hn::MaxOfLanes(part, largest));
}

// The cheapest unit for the kCount sub-blocks from `first` on. Here each lane tries a unit of its own.
template <std::size_t kCount>
HWY_INLINE float choose_unit(const Wishes& wishes, std::size_t first, const UnitSearch& search) {
  constexpr std::size_t kCandidates = 16;
  const Floats largest = splat(largest_of<kCount>(wishes.size.at + first));
  const float inverse_weight_unit = 1 / largest_of<kCount>(wishes.weight_unit.at + first);
  HWY_ALIGN float units[kCandidates];
  Words best = word(~0U);
  for (std::size_t i = 0; i < kCandidates; i += kLanes) {
    const Floats count = splat(search.first) + splat(search.step) * hn::Iota(kFloats, static_cast<float>(i));
    const Floats unit = round_out_to_half(largest / count);
    const Floats inverse_unit = inverse_or_zero(unit);
    Floats cost = splat(0.0f);
    for (std::size_t j = first; j < first + kCount; ++j) {
      const Floats size = splat(wishes.size.at[j]);
      const Floats miss = hn::Min(hn::Round(size * inverse_unit), splat(search.most)) * unit - size;
      cost += miss * miss * splat(wishes.stiffness.at[j] * (wishes.weight_unit.at[j] * inverse_weight_unit));
    }
    hn::Store(unit, kFloats, units + i);
    // The low bits of the cost give way to the candidate's number.
    best = hn::Min(
        best, (bits_of(hn::Abs(cost)) & word(~0U << 4)) | hn::Iota(kWords, static_cast<std::uint32_t>(i)));
  }
  return units[hn::GetLane(hn::MinOfLanes(kWords, best)) % kCandidates];
}

// Gives each sub-block of a tile its block's unit. Returns false if one overflows.
template <class G>
HWY_INLINE bool choose_units(const Wishes& wishes, const UnitSearch& search, PerSubBlock& units) {
  constexpr std::size_t kSubBlocks = 256 / G::kValues;
  for (std::size_t first = 0; first < kTileSubBlocks; first += kSubBlocks) {
    const float unit = choose_unit<kSubBlocks>(wishes, first, search);
    if (unit > kMaxHalf) return false;
    std::fill_n(units.at + first, kSubBlocks, unit);
  }
  return true;
}

HWY_INLINE Floats count_units(Floats size, Floats unit) { return hn::Round(divide_or_zero(size, unit)); }

// Whole numbers of units as bytes, with `bias` added.
HWY_INLINE void store_counts(const PerSubBlock& counts, int bias, std::uint8_t* out) {
  for (std::size_t i = 0; i < kTileSubBlocks; ++i)
    out[i] = static_cast<std::uint8_t>(static_cast<int>(counts.at[i]) + bias);
}

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
