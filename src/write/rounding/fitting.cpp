#include "write/rounding/fitting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "base/codecs/codec.h"
#include "base/codecs/groups.h"
#include "base/codecs/lattice.h"
#include "base/core/dtype.h"
#include "plan/recipe/encoding.h"
#include "write/rounding/descent.h"
#include "write/rounding/feedback.h"
#include "write/rounding/nvfp4.h"
#include "write/rounding/rounding.h"

namespace weigh {
namespace {

bool round_to(DType type, std::span<float> values) {
  std::vector<std::byte> bytes(stored_bytes(type, values.size()));
  if (!encode(type, values, bytes)) return false;
  decode(type, bytes, values);
  return true;
}

// Each square is fitted as one group, and its scale then repeated for each of its rows.
bool fit_squares(std::span<const float> values, std::span<const float> costs, std::size_t width,
                 Lattice& lattice) {
  const std::size_t side = lattice.group;
  const std::size_t rows = values.size() / width;
  const auto gather = [&](std::span<const float> from, std::size_t top, std::size_t height) {
    std::vector<float> squares(from.empty() ? 0 : height * width);
    for (std::size_t at = 0; at < squares.size(); at += side)
      std::copy_n(&from[(top + at / side % height) * width + at / side / height * side], side, &squares[at]);
    return squares;
  };
  for (std::size_t top = 0; top < rows; top += side) {
    const std::size_t height = std::min(side, rows - top);
    Lattice band{lattice.levels, side * height};
    if (!fit_scales(gather(values, top, height), gather(costs, top, height), OffsetRule::kNone, band))
      return false;
    for (std::size_t row = 0; row < height; ++row)
      std::ranges::copy(band.scales, std::back_inserter(lattice.scales));
  }
  lattice.offsets.resize(lattice.scales.size());
  return true;
}

void nest_scales(std::span<float> scales) {
  const LevelFinder nearest(nested_shares());
  for (std::size_t start = 0; start < scales.size(); start += kNestedRun) {
    const std::span<float> run = scales.subspan(start, std::min(kNestedRun, scales.size() - start));
    const float largest = std::ranges::max(run);
    for (float& scale : run) scale = nested_shares()[nearest(scale / largest)] * largest;
  }
}

bool store_scales(const Encoding& encoding, Lattice& lattice) {
  if (encoding.method == Method::kNestedNf4) nest_scales(lattice.scales);
  if (encoding.method == Method::kFp8Block || encoding.method == Method::kNf4 ||
      encoding.method == Method::kNestedNf4 || encoding.method == Method::kNvfp4)
    return true;
  // F16 would make a tiny scale zero, and some loaders divide by it.
  const DType type =
      encoding.method == Method::kGptq || encoding.method == Method::kAwq ? DType::kF16 : encoding.type;
  const std::vector<float> exact = lattice.scales;
  for (float& scale : lattice.scales) scale = std::max(scale, type == DType::kF16 ? 0x1p-24F : 0);
  if (!round_to(type, lattice.scales)) return false;
  if (encoding.method != Method::kAwq) return round_to(type, lattice.offsets);
  for (std::size_t i = 0; i < exact.size(); ++i)
    lattice.offsets[i] = std::round(lattice.offsets[i] / exact[i]) * lattice.scales[i];
  return true;
}

}  // namespace

std::span<const float> levels_of(const Encoding& encoding) {
  const int count = 1 << encoding.bits;
  switch (encoding.method) {
    case Method::kFp8:
    case Method::kFp8Block:
      return fp8_levels();
    case Method::kNf4:
    case Method::kNestedNf4:
      return nf4_levels();
    case Method::kNvfp4:
      return nvfp4_levels();
    case Method::kMlx:
    case Method::kAwq:
      return even_levels(0, count);
    default:
      return even_levels(-count / 2, count);
  }
}

std::span<const float> nested_shares() {
  // The table is stored in the file, so it may be one that suits positive scales: even steps of 2.2%.
  static constexpr auto kShares = [] {
    std::array<float, 256> shares{};
    shares.back() = 1;
    for (std::size_t i = shares.size() - 1; i > 0; --i) shares[i - 1] = shares[i] / 1.022F;
    return shares;
  }();
  return kShares;
}

std::uint64_t rows_per_fit(const Encoding& encoding, std::uint64_t width) {
  const std::uint64_t run = encoding.method == Method::kNestedNf4 ? kNestedRun * encoding.group : 1;
  return std::lcm(kFeedbackRows,
                  encoding.method == Method::kFp8Block ? encoding.group : run / std::gcd(run, width));
}

std::optional<Lattice> fit_rows(const Encoding& encoding, std::span<const float> values, std::size_t width,
                                Guide& guide) {
  Lattice lattice{levels_of(encoding), encoding.group == 0 ? width : encoding.group};
  const OffsetRule rule = encoding.method == Method::kMlx   ? OffsetRule::kFree
                          : encoding.method == Method::kAwq ? OffsetRule::kWholeSteps
                                                            : OffsetRule::kNone;
  const std::span<const float> costs = guide.costs(values.size());
  const bool is_nvfp4 = encoding.method == Method::kNvfp4;
  const bool is_fitted = encoding.method == Method::kFp8Block ? fit_squares(values, costs, width, lattice)
                         : is_nvfp4 ? fit_nvfp4_scales(values, costs, guide.global_scale, lattice)
                                    : fit_scales(values, costs, rule, lattice);
  if (!is_fitted || !store_scales(encoding, lattice)) return std::nullopt;
  if (guide.factor() != nullptr) {
    round_with_feedback(values, *guide.factor(), lattice);
  } else {
    round_to_nearest(values, lattice);
  }
  // Eight bits have nothing to gain, and nested scales depend on each other.
  if (guide.descents() > 0 && encoding.bits < 8 && encoding.method != Method::kNestedNf4)
    descend(values, *guide.factor(),
            is_nvfp4 ? nvfp4_leeway(lattice, guide.global_scale)
                     : float_leeway(lattice, rule == OffsetRule::kFree),
            guide.descents(), lattice);
  return lattice;
}

}  // namespace weigh
