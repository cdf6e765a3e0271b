#include "base/codecs/codebook.h"

#include <algorithm>
#include <utility>

#include "base/codecs/codebook_grids.h"

namespace weigh::codecs {
namespace {

// More than the 3^8 that there are, since the digits that a NaN leaves may be 3.
constexpr std::size_t kPoints = 10000;

constexpr auto kSignFactors = [] {
  std::array<std::array<float, kOctet>, 256> factors{};
  for (std::size_t bits = 0; bits < factors.size(); ++bits) {
    for (std::size_t i = 0; i < kOctet; ++i) factors[bits][i] = (bits >> i & 1) != 0 ? -1 : 1;
  }
  return factors;
}();

}  // namespace

Codebook::Codebook(CodebookForm form)
    : CodebookForm(std::move(form)),
      entry_values(levels.size() == 3 ? 8 : 4),
      quarters(4 * grid.size()),
      entries_by_point(kPoints, kNoEntry) {
  for (std::size_t entry = 0; entry < grid.size(); ++entry) {
    entries_by_point[grid[entry]] = static_cast<std::uint16_t>(entry);
    for (std::size_t i = 0, digits = grid[entry]; i < entry_values; ++i, digits /= levels.size()) {
      const std::size_t level = digits % levels.size();
      values.push_back(levels[level]);
      // A table holds the nine pairs of two values, or the eight levels of each of two.
      quarters[i * 4 / entry_values * grid.size() + entry] +=
          entry_values == 8 ? level * (i % 2 == 0 ? 1 : 3) : level + i % 2 * 8;
    }
  }
}

const Codebook* find_codebook(DType type) {
  using enum Signs;
  // clang-format off
  switch (type) {
    case DType::kIQ1_S:   { static const Codebook book({ 50, 32,  8, 1,      kShiftEachCode,  {-1, 0, 1},  kIq1Grid,    0.75F, 0}); return &book; }
    case DType::kIQ1_M:   { static const Codebook book({ 56, 16,  8, 1,      kShiftEachOctet, {-1, 0, 1},  kIq1Grid,    0.75F, 0}); return &book; }
    case DType::kIQ2_XXS: { static const Codebook book({ 66, 32, 16, 0.125F, kEvenCount,      {8, 25, 43}, kIq2XxsGrid, 23,    1}); return &book; }
    case DType::kIQ2_XS:  { static const Codebook book({ 74, 16, 16, 0.125F, kEvenCount,      {8, 25, 43}, kIq2XsGrid,  25,    1}); return &book; }
    case DType::kIQ2_S:   { static const Codebook book({ 82, 16, 16, 0.125F, kFree,           {8, 25, 43}, kIq2SGrid,   25,    1}); return &book; }
    case DType::kIQ3_XXS: { static const Codebook book({ 98, 32, 16, 0.25F,  kEvenCount, {4, 12, 20, 28, 36, 44, 52, 62}, kIq3XxsGrid, 27,   2}); return &book; }
    case DType::kIQ3_S:   { static const Codebook book({110, 32, 16, 1,      kFree,      {1, 3, 5, 7, 9, 11, 13, 15},     kIq3SGrid,   6.5F, 2}); return &book; }
    default: return nullptr;
  }
  // clang-format on
}

void decode_stretch(const Codebook& book, const CodebookBlock& block, std::size_t stretch, float* out) {
  for (std::size_t at = stretch * kStretchValues; at < (stretch + 1) * kStretchValues; at += kOctet) {
    const float step = block.d * book.multiple(block.codes[book.code_values == 16 ? at / 16 : at / 32]);
    std::array<float, kOctet> octet;
    if (book.entry_values == kOctet) {
      std::copy_n(&book.values[kOctet * block.entries[at / kOctet]], kOctet, octet.begin());
    } else {
      for (const std::size_t half : {0, 1})
        std::copy_n(&book.values[std::size_t{4} * block.entries[at / 4 + half]], 4, &octet[4 * half]);
    }
    const std::uint8_t signs = block.signs[at / kOctet];
    const float shift = book.is_shifted() ? kShift * kSignFactors[signs][0] : 0;
    const std::array<float, kOctet>& factors = kSignFactors[book.is_shifted() ? 0 : signs];
    for (std::size_t i = 0; i < kOctet; ++i) octet[i] = step * (octet[i] * factors[i] + shift);
    std::ranges::copy(octet, out + at % kStretchValues);
  }
}

void decode_codebook(DType type, const std::byte* bytes, std::size_t count, float* out) {
  const Codebook& book = *find_codebook(type);
  for (std::size_t i = 0; i < count / kCodebookValues; ++i) {
    const CodebookBlock block = unpack_block(type, &bytes[i * book.block_bytes]);
    for (std::size_t stretch = 0; stretch < kCodebookValues / kStretchValues; ++stretch)
      decode_stretch(book, block, stretch, &out[i * kCodebookValues + stretch * kStretchValues]);
  }
}

}  // namespace weigh::codecs
