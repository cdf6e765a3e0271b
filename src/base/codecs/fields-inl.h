// Moves codes, one in each byte, into and out of the bit fields of a block.
#if defined(WEIGH_CODECS_FIELDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_FIELDS_INL_H
#undef WEIGH_CODECS_FIELDS_INL_H
#else
#define WEIGH_CODECS_FIELDS_INL_H
#endif

#include <algorithm>

#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// The kWidth bits from bit kFirstBit on, of each of kCodes codes. Every run of kRun bytes takes kRun codes
// in its lowest bits, the next kRun codes above them, and so on until its bytes are full.
template <std::size_t kCodes, int kFirstBit, int kWidth, std::size_t kRun>
struct Field {
  static constexpr int kLayers = 8 / kWidth;
  static constexpr std::size_t kBytes = kCodes / kLayers;
  using Tag = hn::CappedTag<std::uint8_t, std::min<std::size_t>(kRun, 16)>;
  static constexpr std::size_t kStep = hn::MaxLanes(Tag());

  std::uint8_t bytes[kBytes];

  static constexpr std::size_t code_index(std::size_t byte, int layer) {
    return (byte / kRun * kLayers + layer) * kRun + byte % kRun;
  }

  static HWY_INLINE hn::Vec<Tag> move_bits(hn::Vec<Tag> source, int from, int to) {
    const auto moved =
        from > to ? hn::ShiftRightSame(source, from - to) : hn::ShiftLeftSame(source, to - from);
    return moved & hn::Set(Tag(), static_cast<std::uint8_t>(((1 << kWidth) - 1) << to));
  }

  HWY_INLINE void pack(const std::uint8_t* codes) {
    for (std::size_t i = 0; i < kBytes; i += kStep) {
      auto packed = hn::Zero(Tag());
#pragma GCC unroll 8
      for (int layer = 0; layer < kLayers; ++layer) {
        packed =
            packed | move_bits(hn::LoadU(Tag(), codes + code_index(i, layer)), kFirstBit, layer * kWidth);
      }
      hn::StoreU(packed, Tag(), bytes + i);
    }
  }

  // The field at bit 0 overwrites the codes, so it goes first. The others add to them.
  HWY_INLINE void unpack(std::uint8_t* codes) const {
    for (std::size_t i = 0; i < kBytes; i += kStep) {
      const auto packed = hn::LoadU(Tag(), bytes + i);
#pragma GCC unroll 8
      for (int layer = 0; layer < kLayers; ++layer) {
        std::uint8_t* to = codes + code_index(i, layer);
        auto bits = move_bits(packed, layer * kWidth, kFirstBit);
        if constexpr (kFirstBit != 0) bits = bits | hn::LoadU(Tag(), to);
        hn::StoreU(bits, Tag(), to);
      }
    }
  }
};

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
