#include "base/codecs/codebook_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/codecs/packing.h"
#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/codebook_search.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/grid_scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

// Leaves codes above the one that the widest run seems to need.
constexpr float kHeadroom = 1.12F;
// More, where feedback will yet move the values.
constexpr float kHeadroomBeforeFeedback = 1.2F;
// What a miss of one level costs in the bytes that are scanned. The nearest entry is seldom five times as
// far.
constexpr float kLevelCost = 48;

using Octet = std::array<float, kOctet>;

// A value's error is final, or feedback passes it on. Only a final one counts for more in a large value.
enum class Errors : std::uint8_t { kFinal, kFedBack };

// In a fixed order, which the compiler may still vectorise.
HWY_INLINE float sum_of(const Octet& terms) {
  return ((terms[0] + terms[4]) + (terms[2] + terms[6])) + ((terms[1] + terms[5]) + (terms[3] + terms[7]));
}

// Some entries, with the sums that give their error at any step.
struct Fit {
  float cross = 0;   // of weight * value * level
  float square = 0;  // of weight * level * level
  std::array<std::uint16_t, kStretchValues / 4> entries{};
  std::array<std::uint8_t, kStretchValues / kOctet> shifts{};

  // Less a constant.
  float error(float step) const { return step * (step * square - 2 * cross); }
};

// The values that share a code, ready to be searched at any step.
template <std::size_t kLevels>
class Run {
 public:
  Run() = default;
  // The values are taken in units of `unit`, and the importance of `most_importance`.
  Run(const Codebook& book, Input input, float unit, float most_importance, Errors errors)
      : book_(&book), octets_(book.code_values / kOctet) {
    Octet squares{};
    for (std::size_t o = 0; o < octets_; ++o) {
      Octet values;
      std::copy_n(input.values + o * kOctet, kOctet, values.begin());
      for (std::size_t i = 0; i < kOctet; ++i) {
        values_[o][i] = values[i] / unit;
        squares[i] += values_[o][i] * values_[o][i];
      }
    }
    const float spread = std::sqrt(sum_of(squares) / static_cast<float>(book.code_values));
    const float stress = errors == Errors::kFinal ? 1 / (spread + 1e-12F) : 0;
    for (std::size_t o = 0; o < octets_; ++o) {
      Octet importance;
      importance.fill(most_importance);
      if (input.importance != nullptr) std::copy_n(input.importance + o * kOctet, kOctet, importance.begin());
      for (std::size_t i = 0; i < kOctet; ++i)
        weights_[o][i] =
            (importance[i] / most_importance + kLeastWeight) * (1 + stress * std::abs(values_[o][i]));
      set_grains(o);
      if (!book.is_shifted()) take_signs(o);
    }
  }

  // The sum of weight * value * value.
  float energy() const {
    Octet terms{};
    for (std::size_t o = 0; o < octets_; ++o) {
      for (std::size_t i = 0; i < kOctet; ++i) terms[i] += weights_[o][i] * values_[o][i] * values_[o][i];
    }
    return sum_of(terms);
  }

  // A step to start from, which spreads the grid as the values are spread, with and without their weights.
  float likely_step() const {
    Octet weights{};
    Octet squares{};
    for (std::size_t o = 0; o < octets_; ++o) {
      for (std::size_t i = 0; i < kOctet; ++i) {
        weights[i] += weights_[o][i];
        squares[i] += values_[o][i] * values_[o][i];
      }
    }
    const float plain = sum_of(squares) / static_cast<float>(book_->code_values);
    return std::sqrt((plain + energy() / sum_of(weights)) / 2) / book_->usual_level;
  }

  Fit fit(float step) const {
    const float inverse = 1 / std::max(step, 1e-9F);
    Fit best = fit_shifted(inverse, 0, octets_, book_->is_shifted() ? kShift : 0);
    if (!book_->is_shifted()) return best;
    Fit down = fit_shifted(inverse, 0, octets_, -kShift);
    down.shifts.fill(1);
    return down.error(step) < best.error(step) ? down : best;
  }

  Fit fit_each_octet(float step) const {
    const float inverse = 1 / std::max(step, 1e-9F);
    Fit whole;
    for (std::size_t o = 0; o < octets_; ++o) {
      const Fit up = fit_shifted(inverse, o, o + 1, kShift);
      const Fit down = fit_shifted(inverse, o, o + 1, -kShift);
      whole.shifts[o] = down.error(step) < up.error(step) ? 1 : 0;
      const Fit& best = whole.shifts[o] == 0 ? up : down;
      whole.entries[o] = best.entries[o];
      whole.cross += best.cross;
      whole.square += best.square;
    }
    return whole;
  }

  Fit search(float step) const {
    return book_->signs == Signs::kShiftEachOctet ? fit_each_octet(step) : fit(step);
  }

  // Tries the codes around the one that suits `fit`, and further on while that helps. Fills in run `index`.
  Fit settle(float d, Fit fit, std::size_t index, CodebookBlock& block) const {
    const auto code_for = [&](const Fit& other) {
      const float ideal = other.cross / other.square / (d * book_->unit) / 2;
      return static_cast<int>(std::min(static_cast<float>(book_->codes - 1), std::max(0.0F, ideal)));
    };
    const auto error_of = [&](const Fit& other) { return other.error(d * book_->multiple(code_for(other))); };
    float least = error_of(fit);
    const int reach = book_->reach;
    std::uint32_t tried = 0;
    for (bool is_better = true; std::exchange(is_better, false);) {
      const int middle = code_for(fit);
      for (int code = std::max(middle - reach, 0); code <= std::min(middle + reach, book_->codes - 1);
           ++code) {
        if ((std::exchange(tried, tried | 1U << code) >> code & 1) != 0) continue;
        const Fit other = search(d * book_->multiple(code));
        if (const float error = error_of(other); error < least) {
          least = error;
          fit = other;
          is_better = true;
        }
      }
    }
    block.codes[index] = static_cast<std::uint8_t>(code_for(fit));
    std::copy_n(fit.entries.begin(), octets_ * kOctetEntries,
                &block.entries[index * octets_ * kOctetEntries]);
    std::copy_n((book_->is_shifted() ? fit.shifts : signs_).begin(), octets_, &block.signs[index * octets_]);
    return fit;
  }

 private:
  static constexpr std::size_t kEntryValues = kLevels == 3 ? 8 : 4;
  static constexpr std::size_t kOctetEntries = kOctet / kEntryValues;
  // Of the most in a block. Even a value of no importance is kept near.
  static constexpr float kLeastWeight = 1e-7F;

  // Relative to about the geometric mean of each entry's weights, which the mean of their bits is.
  void set_grains(std::size_t o) {
    for (std::size_t first = 0; first < kOctet; first += kEntryValues) {
      std::uint32_t mean = 0;
      for (std::size_t i = first; i < first + kEntryValues; ++i)
        mean += std::bit_cast<std::uint32_t>(weights_[o][i]) / kEntryValues;
      const float inverse = 1 / std::bit_cast<float>(mean);
      for (std::size_t i = first; i < first + kEntryValues; ++i) grains_[o][i] = weights_[o][i] * inverse;
    }
  }

  // Leaves magnitudes. Where the count of negatives must be even, the cheapest value gets the wrong sign.
  void take_signs(std::size_t o) {
    unsigned signs = 0;
    for (std::size_t i = 0; i < kOctet; ++i) signs |= (values_[o][i] < 0 ? 1U : 0U) << i;
    for (float& value : values_[o]) value = std::abs(value);
    if (book_->signs == Signs::kEvenCount) {
      std::uint32_t cheapest = UINT32_MAX;
      for (std::uint32_t i = 0; i < kOctet; ++i)
        cheapest =
            std::min(cheapest, (std::bit_cast<std::uint32_t>(weights_[o][i] * values_[o][i]) & ~7U) | i);
      const unsigned is_odd = std::popcount(signs) % 2;
      signs ^= is_odd << cheapest % kOctet;
      values_[o][cheapest % kOctet] *= 1 - 2 * static_cast<float>(is_odd);
    }
    signs_[o] = static_cast<std::uint8_t>(signs);
  }

  Fit fit_shifted(float inverse, std::size_t first, std::size_t end, float shift) const {
    const float* levels = book_->levels.data();
    const float zoom = kLevelCost / ((levels[1] - levels[0]) * (levels[1] - levels[0]));
    std::array<Octet, kStretchValues / kOctet> targets;
    std::array<LevelCosts, kStretchValues / kOctet> costs;
    Fit fit;
    unsigned unknown = 0;
    for (std::size_t o = first; o < end; ++o) {
      for (std::size_t i = 0; i < kOctet; ++i)
        targets[o][i] = std::min(1000.0F, std::max(-1000.0F, values_[o][i] * inverse - shift));
      costs[o] = price_levels<kLevels>(levels, targets[o].data(), grains_[o].data(), zoom);
      const OctetEntries<kLevels> entries = find_free_entries<kLevels>(*book_, costs[o]);
      for (std::size_t half = 0; half < kOctetEntries; ++half) {
        fit.entries[o * kOctetEntries + half] = entries[half];
        unknown |= (entries[half] == kNoEntry ? 1U : 0U) << (o * kOctetEntries + half);
      }
    }
    for (; unknown != 0; unknown &= unknown - 1) {
      const std::size_t index = std::countr_zero(unknown);
      const std::size_t o = index / kOctetEntries;
      const std::size_t half = index % kOctetEntries;
      Nearest nearest = scan_grid<kLevels>(*book_, costs[o], half);
      for (float coarser = zoom / 6; nearest.cost == kSaturated; coarser /= 6)
        nearest = scan_grid<kLevels>(
            *book_, price_levels<kLevels>(levels, targets[o].data(), grains_[o].data(), coarser), half);
      fit.entries[index] = static_cast<std::uint16_t>(nearest.entry);
    }
    // A wider vector would wait for two entries to be put together in memory.
    const hn::CappedTag<float, kEntryValues> within_entry;
    Octet cross{};
    Octet square{};
    for (std::size_t o = first; o < end; ++o) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kOctet; i += hn::MaxLanes(within_entry)) {
        const float* entry = &book_->values[fit.entries[(o * kOctet + i) / kEntryValues] * kEntryValues];
        const auto level = hn::LoadU(within_entry, entry + i % kEntryValues) + hn::Set(within_entry, shift);
        const auto weighted = hn::LoadU(within_entry, &weights_[o][i]) * level;
        hn::StoreU(hn::LoadU(within_entry, &cross[i]) + weighted * hn::LoadU(within_entry, &values_[o][i]),
                   within_entry, &cross[i]);
        hn::StoreU(hn::LoadU(within_entry, &square[i]) + weighted * level, within_entry, &square[i]);
      }
    }
    fit.cross = sum_of(cross);
    fit.square = sum_of(square);
    return fit;
  }

  const Codebook* book_ = nullptr;
  std::size_t octets_ = 0;
  std::array<Octet, kStretchValues / kOctet> values_;
  std::array<Octet, kStretchValues / kOctet> weights_;
  std::array<Octet, kStretchValues / kOctet> grains_;
  std::array<std::uint8_t, kStretchValues / kOctet> signs_;
};

// Of the magnitudes. NaN is larger than any other.
float largest_of(const float* values, std::size_t count) {
  Words largest = word(0);
  for (std::size_t i = 0; i < count; i += kLanes)
    largest = hn::Max(largest, bits_of(hn::Abs(hn::LoadU(kFloats, values + i))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kWords, largest)));
}

// Leaves out an importance that is all zero.
float most_importance(Input& input, std::size_t count) {
  const float most = input.importance == nullptr ? 0 : largest_of(input.importance, count);
  if (most == 0) input.importance = nullptr;
  return most == 0 ? 1 : most;
}

float nearest_half(float value) {
  return from_stored_half(
      to_stored_half(std::min(kMaxHalf, value + std::max(value * 0x1p-12F, kHalfQuantum / 2))));
}

// Chooses only d where errors are fed back.
template <std::size_t kLevels>
std::optional<CodebookBlock> search_block(const Codebook& book, Input input, Errors errors) {
  const float largest = largest_of(input.values, kCodebookValues);
  if (!(largest <= kMaxHalf * book.multiple(book.codes - 1) * book.levels.back())) return std::nullopt;
  CodebookBlock block;
  if (largest < kHalfQuantum) return block;
  const float most = most_importance(input, kCodebookValues);
  const std::size_t count = kCodebookValues / book.code_values;
  std::array<Run<kLevels>, 16> runs;
  std::array<Fit, 16> fits;
  float widest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    runs[i] = Run<kLevels>(book, input.from(i * book.code_values), largest, most, errors);
    fits[i] = runs[i].search(runs[i].likely_step());
    widest = std::max(widest, fits[i].cross / fits[i].square);
  }
  const float headroom = errors == Errors::kFinal ? kHeadroom : kHeadroomBeforeFeedback;
  block.d = std::max(kHalfQuantum, nearest_half(widest * largest / book.multiple(book.codes - 1) * headroom));
  if (errors == Errors::kFedBack) return block;
  float cross = 0;
  float square = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Fit fit = runs[i].settle(block.d / largest, fits[i], i, block);
    const float multiple = book.multiple(block.codes[i]);
    cross += multiple * fit.cross;
    square += multiple * multiple * fit.square;
  }
  if (cross > 0) block.d = nearest_half(largest * (cross / square));
  return block;
}

template <std::size_t kLevels>
void search_stretch(const Codebook& book, Input input, std::size_t stretch, CodebookBlock& block) {
  const float unit = std::max(block.d, largest_of(input.values, kStretchValues));
  if (block.d == 0 || !std::isfinite(unit)) return;
  const float most = most_importance(input, kStretchValues);
  for (std::size_t at = 0; at < kStretchValues; at += book.code_values) {
    const Run<kLevels> run(book, input.from(at), unit, most, Errors::kFedBack);
    run.settle(block.d / unit, run.search(run.likely_step()),
               (stretch * kStretchValues + at) / book.code_values, block);
  }
}

std::optional<CodebookBlock> search_block_simd(const Codebook& book, Input input) {
  return (book.levels.size() == 3 ? search_block<3> : search_block<8>)(book, input, Errors::kFinal);
}

std::optional<CodebookBlock> start_block_simd(const Codebook& book, Input input) {
  return (book.levels.size() == 3 ? search_block<3> : search_block<8>)(book, input, Errors::kFedBack);
}

void search_stretch_simd(const Codebook& book, Input input, std::size_t stretch, CodebookBlock& block) {
  (book.levels.size() == 3 ? search_stretch<3> : search_stretch<8>)(book, input, stretch, block);
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh::codecs {

HWY_EXPORT(search_block_simd);
HWY_EXPORT(start_block_simd);
HWY_EXPORT(search_stretch_simd);

bool encode_codebook(DType type, Input input, std::size_t count, std::byte* out) {
  const Codebook& book = *find_codebook(type);
  for (std::size_t at = 0; at < count; at += kCodebookValues, out += book.block_bytes) {
    const std::optional<CodebookBlock> block = HWY_DYNAMIC_DISPATCH(search_block_simd)(book, input.from(at));
    if (!block) return false;
    pack_block(type, *block, out);
  }
  return true;
}

std::optional<CodebookBlock> start_block(const Codebook& book, Input block_input) {
  return HWY_DYNAMIC_DISPATCH(start_block_simd)(book, block_input);
}

void choose_stretch(const Codebook& book, Input input, std::size_t stretch, CodebookBlock& block) {
  HWY_DYNAMIC_DISPATCH(search_stretch_simd)(book, input, stretch, block);
}

}  // namespace weigh::codecs
#endif
