// Finds the nearest entry of a whole grid. What each value costs at each level is rounded to a byte, so that
// four table lookups price a vector of entries, and every target finds the same one.
#if defined(WEIGH_CODECS_GRID_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_GRID_SCAN_INL_H
#undef WEIGH_CODECS_GRID_SCAN_INL_H
#else
#define WEIGH_CODECS_GRID_SCAN_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/codecs/codebook.h"
#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

inline constexpr hn::CappedTag<float, kOctet> kOctetFloats;
inline constexpr std::size_t kOctetLanes = hn::MaxLanes(kOctetFloats);
inline constexpr std::uint32_t kSaturated = 255;

// For each value of an octet, a word with the costs of four levels. Eight levels take two such lists.
struct alignas(32) LevelCosts : std::array<std::uint32_t, 2 * kOctet> {};

// `targets` are in steps. A value's best level costs nothing, and others `grains` times their extra error.
template <std::size_t kLevels>
HWY_INLINE LevelCosts price_levels(const float* levels, const float* targets, const float* grains,
                                   float zoom) {
  const hn::RebindToSigned<decltype(kOctetFloats)> ints;
  using Vector = decltype(hn::Zero(kOctetFloats));
  constexpr std::size_t kInWord = std::min<std::size_t>(kLevels, 4);
  // Puts a whole number in the lowest bits, and its own in the highest byte, which a shift drops.
  const Vector anchor = hn::Set(kOctetFloats, 0x1p23F);
  LevelCosts costs;
  for (std::size_t i = 0; i < kOctet; i += kOctetLanes) {
    const Vector target = hn::LoadU(kOctetFloats, targets + i);
    const Vector grain = hn::LoadU(kOctetFloats, grains + i) * hn::Set(kOctetFloats, zoom);
    Vector errors[kLevels];
    Vector least = hn::Set(kOctetFloats, 1e30F);
#pragma GCC unroll 8
    for (std::size_t level = 0; level < kLevels; ++level) {
      const Vector gap = target - hn::Set(kOctetFloats, levels[level]);
      errors[level] = gap * gap;
      least = hn::Min(least, errors[level]);
    }
#pragma GCC unroll 2
    for (std::size_t first = 0; first < kLevels; first += 4) {
      auto packed = hn::Zero(ints);
#pragma GCC unroll 4
      for (std::size_t done = 0; done < kInWord; ++done) {
        const std::size_t level = first + kInWord - 1 - done;
        const Vector cost = (errors[level] - least) * grain + hn::Set(kOctetFloats, 0.5F);
        const Vector whole = hn::Floor(hn::Min(cost, hn::Set(kOctetFloats, kSaturated)));
        packed = hn::ShiftLeft<8>(packed) ^ hn::BitCast(ints, whole + anchor);
      }
      hn::StoreU(packed ^ hn::BitCast(ints, anchor), ints,
                 reinterpret_cast<std::int32_t*>(&costs[2 * first + i]));
    }
  }
  return costs;
}

struct Nearest {
  std::uint32_t entry;  // the first of the cheapest
  std::uint32_t cost;
};

// Of the one entry of an octet, or of its two halves.
template <std::size_t kLevels>
using OctetEntries = std::array<std::uint16_t, kLevels == 3 ? 1 : 2>;

#if HWY_TARGET == HWY_SCALAR

template <std::size_t kLevels>
HWY_INLINE OctetEntries<kLevels> find_free_entries(const Codebook& /*book*/, const LevelCosts& /*costs*/) {
  OctetEntries<kLevels> entries;
  entries.fill(kNoEntry);
  return entries;
}

// With eight levels, `half` says which four values.
template <std::size_t kLevels>
HWY_INLINE Nearest scan_grid(const Codebook& book, const LevelCosts& costs, std::size_t half) {
  const auto cost_of = [&](std::size_t value, std::size_t level) {
    return costs[level / 4 * kOctet + value] >> level % 4 * 8 & kSaturated;
  };
  std::uint32_t tables[4][16];
  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    for (std::size_t i = 0; i < (kLevels == 3 ? 9 : 16); ++i)
      tables[quarter][i] = kLevels == 3 ? cost_of(2 * quarter, i % 3) + cost_of(2 * quarter + 1, i / 3)
                                        : cost_of(4 * half + quarter, i % 8);
  }
  const std::size_t size = book.grid.size();
  Nearest best{0, kSaturated};
  for (std::uint32_t entry = 0; entry < size; ++entry) {
    std::uint32_t cost = 0;
    for (std::size_t quarter = 0; quarter < 4; ++quarter)
      cost += tables[quarter][book.quarters[quarter * size + entry]];
    if (cost < best.cost) best = {entry, cost};
  }
  return best;
}

#else

// A nibble for each of eight words, with a bit for each level that costs nothing.
HWY_INLINE std::uint32_t free_levels(const std::uint32_t* words) {
  const hn::Repartition<std::uint8_t, decltype(kOctetFloats)> bytes;
  std::array<std::uint8_t, 16> bits{};
  for (std::size_t i = 0; i < kOctet; i += kOctetLanes)
    hn::StoreMaskBits(bytes,
                      hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(words + i)) == hn::Zero(bytes),
                      &bits[i / 2]);
  return std::bit_cast<std::array<std::uint32_t, 4> >(bits)[0];
}

// About half of the time, each value has one best level and together they are an entry, which a scan would
// find too. Otherwise kNoEntry.
template <std::size_t kLevels>
HWY_INLINE OctetEntries<kLevels> find_free_entries(const Codebook& book, const LevelCosts& costs) {
  constexpr std::uint32_t kOnes = 0x11111111;
  const auto entry_at = [&](std::uint32_t point, bool is_only) -> std::uint16_t {
    return book.entries_by_point[is_only ? point : 0] | (is_only ? 0 : kNoEntry);
  };
  const std::uint32_t low = free_levels(costs.data());
  if constexpr (kLevels == 3) {
    std::uint32_t digits = low >> 1 & 3 * kOnes;
    digits = (digits & 0x0F0F0F0F) + 3 * (digits >> 4 & 0x0F0F0F0F);
    digits = (digits & 0x00FF00FF) + 9 * (digits >> 8 & 0x00FF00FF);
    return {entry_at((digits & 0xFFFF) + 81 * (digits >> 16), std::popcount(low & 7 * kOnes) == 8)};
  } else {
    const std::uint32_t high = free_levels(&costs[kOctet]);
    const std::uint32_t any = low | high;
    const std::uint32_t pairs = high | high >> 1;
    std::uint32_t digits = ((any >> 1 | any >> 3) & kOnes) | ((any >> 1 | any >> 2) & 2 * kOnes) |
                           ((pairs << 2 | pairs) & 4 * kOnes);
    digits = (digits & 0x07070707) | (digits >> 1 & 0x38383838);
    digits = (digits & 0x003F003F) | (digits >> 2 & 0x0FC00FC0);
    return {entry_at(digits & 0xFFFF, std::popcount((low & 0xFFFF) | high << 16) == 4),
            entry_at(digits >> 16, std::popcount(low >> 16 | (high & 0xFFFF0000)) == 4)};
  }
}

inline constexpr hn::Repartition<std::uint8_t, decltype(kFloats)> kScanBytes;
using ScanBytes = decltype(hn::Zero(kScanBytes));
inline constexpr auto kLaneNumbers = [] {
  std::array<std::uint8_t, hn::MaxLanes(kScanBytes)> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

template <std::size_t kLevels>
HWY_INLINE void make_tables(const LevelCosts& costs, std::size_t half, ScanBytes* tables) {
  if constexpr (kLevels == 3) {
    alignas(16) static constexpr std::uint8_t kFirst[16] = {0, 1, 2, 0, 1, 2, 0, 1, 2};
    alignas(16) static constexpr std::uint8_t kSecond[16] = {4, 4, 4, 5, 5, 5, 6, 6, 6};
#pragma GCC unroll 4
    for (std::size_t quarter = 0; quarter < 4; ++quarter) {
      const ScanBytes four = hn::BitCast(kScanBytes, hn::LoadDup128(kWords, &costs[quarter / 2 * 4]));
      const ScanBytes pair = hn::Set(kScanBytes, quarter % 2 * 8);
      tables[quarter] =
          hn::SaturatedAdd(hn::TableLookupBytes(four, hn::LoadDup128(kScanBytes, kFirst) + pair),
                           hn::TableLookupBytes(four, hn::LoadDup128(kScanBytes, kSecond) + pair));
    }
  } else {
    const Words low = hn::LoadDup128(kWords, &costs[4 * half]);
    const Words high = hn::LoadDup128(kWords, &costs[kOctet + 4 * half]);
    tables[0] = tables[1] = hn::BitCast(kScanBytes, hn::InterleaveLower(kWords, low, high));
    tables[2] = tables[3] = hn::BitCast(kScanBytes, hn::InterleaveUpper(kWords, low, high));
  }
}

// With eight levels, `half` says which four values.
template <std::size_t kLevels>
HWY_INLINE Nearest scan_grid(const Codebook& book, const LevelCosts& costs, std::size_t half) {
  constexpr std::size_t kWidth = hn::MaxLanes(kScanBytes);
  ScanBytes tables[4];
  make_tables<kLevels>(costs, half, tables);
  const std::size_t size = book.grid.size();
  const std::uint8_t* quarters = book.quarters.data();
  ScanBytes least = hn::Set(kScanBytes, kSaturated);
  ScanBytes round = hn::Zero(kScanBytes);
  ScanBytes found_in = round;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < size; at += kWidth, round += hn::Set(kScanBytes, 1)) {
    const auto price = [&](std::size_t quarter) HWY_ATTR {
      return hn::TableLookupBytes(tables[quarter], hn::LoadU(kScanBytes, quarters + quarter * size + at));
    };
    const ScanBytes lower = hn::Min(
        least, hn::SaturatedAdd(hn::SaturatedAdd(price(0), price(1)), hn::SaturatedAdd(price(2), price(3))));
    found_in = hn::IfThenElse(lower == least, found_in, round);
    least = lower;
  }
  // Each lane becomes a word of its cost, round and place, so that the least word tells all three.
  const hn::Repartition<std::uint16_t, decltype(kFloats)> halves;
  const auto least_word = [&](ScanBytes low, ScanBytes high) HWY_ATTR {
    const auto a = hn::BitCast(halves, low);
    const auto b = hn::BitCast(halves, high);
    return hn::Min(hn::BitCast(kWords, hn::InterleaveLower(halves, a, b)),
                   hn::BitCast(kWords, hn::InterleaveUpper(halves, a, b)));
  };
  const ScanBytes lanes = hn::LoadU(kScanBytes, kLaneNumbers.data());
  const ScanBytes zero = hn::Zero(kScanBytes);
  const std::uint32_t key =
      hn::GetLane(hn::MinOfLanes(kWords, hn::Min(least_word(hn::InterleaveLower(kScanBytes, lanes, found_in),
                                                            hn::InterleaveLower(kScanBytes, least, zero)),
                                                 least_word(hn::InterleaveUpper(kScanBytes, lanes, found_in),
                                                            hn::InterleaveUpper(kScanBytes, least, zero)))));
  return {static_cast<std::uint32_t>((key >> 8 & 0xFF) * kWidth + (key & 0xFF)), key >> 16};
}

#endif

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
