// Vector types, and the moves between values in their stored order and one sub-block in each lane.
#if defined(WEIGH_CODECS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_LANES_INL_H
#undef WEIGH_CODECS_LANES_INL_H
#else
#define WEIGH_CODECS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<float, 16> kFloats;
inline constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
inline constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
using Floats = decltype(hn::Zero(kFloats));
using Ints = decltype(hn::Zero(kInts));
using Words = decltype(hn::Zero(kWords));

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints integer(std::int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Words word(std::uint32_t value) { return hn::Set(kWords, value); }
HWY_INLINE Words bits_of(Floats values) { return hn::BitCast(kWords, values); }
HWY_INLINE Floats from_bits(Words bits) { return hn::BitCast(kFloats, bits); }

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE void load_columns(const float* rows, std::size_t /*row_values*/, Floats* columns) {
  for (int i = 0; i < 4; ++i) columns[i] = splat(rows[i]);
}

HWY_INLINE void store_columns(const Words* columns, std::size_t /*row_words*/, std::uint32_t* rows) {
  for (int i = 0; i < 4; ++i) rows[i] = hn::GetLane(columns[i]);
}

#else

// A quad is four lanes. Quad i of the vector is at `from + i * stride`.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* from, std::size_t stride) {
  constexpr std::size_t kQuads = hn::MaxLanes(Tag()) / 4;
  if constexpr (kQuads == 1) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + kQuads / 2 * stride, stride),
                       load_quads(half, from, stride));
  }
}

template <class Tag>
HWY_INLINE void store_quads(Tag tag, hn::Vec<Tag> quads, std::uint32_t* to, std::size_t stride) {
  constexpr std::size_t kQuads = hn::MaxLanes(Tag()) / 4;
  if constexpr (kQuads == 1) {
    hn::StoreU(quads, tag, to);
  } else {
    const hn::Half<Tag> half;
    store_quads(half, hn::LowerHalf(half, quads), to, stride);
    store_quads(half, hn::UpperHalf(half, quads), to + kQuads / 2 * stride, stride);
  }
}

// Transposes each 4 x 4 square that the quads of four vectors form.
template <class Tag>
HWY_INLINE void transpose_quads(Tag tag, const hn::Vec<Tag>* in, hn::Vec<Tag>* out) {
  const auto low_even = hn::InterleaveLower(tag, in[0], in[2]);
  const auto low_odd = hn::InterleaveLower(tag, in[1], in[3]);
  const auto high_even = hn::InterleaveUpper(tag, in[0], in[2]);
  const auto high_odd = hn::InterleaveUpper(tag, in[1], in[3]);
  out[0] = hn::InterleaveLower(tag, low_even, low_odd);
  out[1] = hn::InterleaveUpper(tag, low_even, low_odd);
  out[2] = hn::InterleaveLower(tag, high_even, high_odd);
  out[3] = hn::InterleaveUpper(tag, high_even, high_odd);
}

// Reads the first four columns of kLanes rows: lane r of `columns[c]` is `rows[r * row_values + c]`.
HWY_INLINE void load_columns(const float* rows, std::size_t row_values, Floats* columns) {
  Floats quads[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) quads[i] = load_quads(kFloats, rows + i * row_values, 4 * row_values);
  transpose_quads(kFloats, quads, columns);
}

// The reverse of load_columns.
HWY_INLINE void store_columns(const Words* columns, std::size_t row_words, std::uint32_t* rows) {
  Words quads[4];
  transpose_quads(kWords, columns, quads);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) store_quads(kWords, quads[i], rows + i * row_words, 4 * row_words);
}

#endif

// Entries of a table of 16 bytes, whose first must be zero: it fills the upper bytes of each lane.
HWY_INLINE Ints look_up(const std::uint8_t* table, Ints index) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(kInts, table[hn::GetLane(index)]);
#else
  const hn::Repartition<std::uint8_t, decltype(kFloats)> bytes;
  return hn::BitCast(kInts, hn::TableLookupBytes(hn::LoadDup128(bytes, table), hn::BitCast(bytes, index)));
#endif
}

// kLanes neighbouring codes.
template <class Code>
HWY_INLINE Ints load_codes(const Code* codes) {
  return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<Code, decltype(kFloats)>(), codes));
}

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
