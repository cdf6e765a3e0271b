#include "base/codecs/leeway.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "base/codecs/codec.h"
#include "base/codecs/packing.h"

namespace weigh {
namespace {

using Byte = std::uint8_t;
// A block's scales, then its minimums, in their units.
using BlockCounts = std::array<int, 32>;

// BF16 holds every whole number up to it.
constexpr float kMostFloatCount = 255;

// A power of two that makes `size` 64 to 128 units. Zero where F16 could not hold them all.
float float_unit(float size) {
  const float unit = std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) & 0x7F800000) / 64;
  return unit * kMostFloatCount > codecs::kMaxHalf ? 0 : std::max(unit, codecs::kHalfQuantum);
}

void set_q2_k(const BlockCounts& counts, Byte* block) {
  for (int i = 0; i < 16; ++i) block[i] = static_cast<Byte>(counts[i] | counts[16 + i] << 4);
}

void set_q3_k(const BlockCounts& counts, Byte* block) {
  std::fill_n(block + 96, 12, 0);
  for (int i = 0; i < 16; ++i) {
    block[96 + i % 8] |= ((counts[i] + 32) & 15) << i / 8 * 4;
    block[104 + i % 4] |= (counts[i] + 32) >> 4 << i / 4 * 2;
  }
}

void set_six_bit_pairs(const BlockCounts& counts, Byte* block) {
  for (int i = 0; i < 4; ++i) {
    block[4 + i] = static_cast<Byte>(counts[i] | counts[4 + i] >> 4 << 6);
    block[8 + i] = static_cast<Byte>(counts[16 + i] | counts[20 + i] >> 4 << 6);
    block[12 + i] = static_cast<Byte>((counts[4 + i] & 15) | (counts[20 + i] & 15) << 4);
  }
}

void set_q6_k(const BlockCounts& counts, Byte* block) {
  for (int i = 0; i < 16; ++i) block[192 + i] = static_cast<Byte>(counts[i]);
}

void set_iq4_xs(const BlockCounts& counts, Byte* block) {
  std::fill_n(block + 2, 6, 0);
  for (int i = 0; i < 8; ++i) {
    block[2 + i / 4] |= (counts[i] + 32) >> 4 << i % 4 * 2;
    block[4 + i / 2] |= ((counts[i] + 32) & 15) << i % 2 * 4;
  }
}

// A block starts its F16 numbers with the scale, or the unit of its scales. That of the offsets follows.
struct ScaleForm {
  std::size_t halves_at;
  bool has_offsets;
  Counts counts;
  void (*set)(const BlockCounts& counts, Byte* block);  // null where a block is one group
};

std::optional<ScaleForm> form_of(DType type) {
  // clang-format off
  switch (type) {
    case DType::kQ4_0:
    case DType::kQ5_0:
    case DType::kIQ4_NL: return {{  0, false, {-kMostFloatCount, kMostFloatCount}, nullptr}};
    case DType::kQ4_1:
    case DType::kQ5_1:   return {{  0, true,  {1, kMostFloatCount},                nullptr}};
    case DType::kQ2_K:   return {{ 80, true,  {0, 15},     set_q2_k}};
    case DType::kQ3_K:   return {{108, false, {-32, 31},   set_q3_k}};
    case DType::kQ4_K:
    case DType::kQ5_K:   return {{  0, true,  {0, 63},     set_six_bit_pairs}};
    case DType::kQ6_K:   return {{208, false, {-127, 127}, set_q6_k}};
    case DType::kIQ4_XS: return {{  0, false, {-32, 31},   set_iq4_xs}};
    default:             return std::nullopt;
  }
  // clang-format on
}

float half_at(const std::byte* bytes) {
  codecs::StoredHalf half{};
  std::memcpy(&half, bytes, sizeof half);
  return codecs::from_stored_half(half);
}

int count_of(float size, float unit) { return unit == 0 ? 0 : static_cast<int>(std::lround(size / unit)); }

}  // namespace

Leeway float_leeway(const Lattice& lattice, bool has_free_offsets) {
  Leeway leeway{{1, kMostFloatCount}, {-kMostFloatCount, kMostFloatCount}};
  for (std::size_t i = 0; i < lattice.scales.size(); ++i) {
    leeway.scale_units.push_back(float_unit(lattice.scales[i]));
    if (has_free_offsets)
      leeway.offset_units.push_back(float_unit(std::max(std::abs(lattice.offsets[i]), lattice.scales[i])));
  }
  return leeway;
}

bool has_leeway(DType type) { return form_of(type).has_value(); }

Leeway leeway_of(DType type, const Lattice& lattice, std::span<const std::byte> blocks) {
  const ScaleForm form = form_of(type).value();
  Leeway leeway = form.set == nullptr ? float_leeway(lattice, form.has_offsets) : Leeway();
  leeway.scales = form.counts;
  if (form.set == nullptr) return leeway;
  leeway.offsets = {-form.counts.most, 0};
  const DTypeInfo& info = dtype_info(type);
  const std::size_t groups = info.block_values / lattice.group;
  for (std::size_t at = form.halves_at; at < blocks.size(); at += info.block_bytes) {
    leeway.scale_units.insert(leeway.scale_units.end(), groups, half_at(&blocks[at]));
    if (form.has_offsets)
      leeway.offset_units.insert(leeway.offset_units.end(), groups, half_at(&blocks[at + 2]));
  }
  return leeway;
}

void set_lines(DType type, const Lattice& lattice, std::span<std::byte> blocks) {
  const ScaleForm form = form_of(type).value();
  const DTypeInfo& info = dtype_info(type);
  if (form.set == nullptr) {
    std::vector<std::byte> halves(2 * lattice.scales.size());
    for (std::size_t place = 0; place < (form.has_offsets ? 2 : 1); ++place) {
      if (!encode(DType::kF16, place == 0 ? lattice.scales : lattice.offsets, halves)) continue;
      for (std::size_t i = 0; i < lattice.scales.size(); ++i)
        std::copy_n(&halves[2 * i], 2, &blocks[i * info.block_bytes + 2 * place]);
    }
    return;
  }
  for (std::size_t at = 0, group = 0; at < blocks.size(); at += info.block_bytes) {
    const std::byte* halves = &blocks[at + form.halves_at];
    BlockCounts counts{};
    for (std::size_t i = 0; i < info.block_values / lattice.group; ++i, ++group) {
      counts[i] = count_of(lattice.scales[group], half_at(halves));
      if (form.has_offsets) counts[16 + i] = count_of(-lattice.offsets[group], half_at(halves + 2));
    }
    form.set(counts, reinterpret_cast<Byte*>(&blocks[at]));
  }
}

}  // namespace weigh
