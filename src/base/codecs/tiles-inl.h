// Runs a block type's encoder and decoder over many values.
//
// A block type is a struct with the stored layout, and with:
//   Grid, kValues                      its sub-blocks' grid, and the number of values in a block
//   static bool encode_tile(Input, Block*)
//   void decode(float*) const
#if defined(WEIGH_CODECS_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_TILES_INL_H
#undef WEIGH_CODECS_TILES_INL_H
#else
#define WEIGH_CODECS_TILES_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "base/codecs/fields-inl.h"
#include "base/codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// Encoders take a tile at a time: enough sub-blocks for the widest vector, and for the largest block.
inline constexpr std::size_t kTileSubBlocks = 16;
inline constexpr std::size_t kTileStrips = kTileSubBlocks / kLanes;

// A number for each sub-block of a tile.
struct PerSubBlock {
  HWY_ALIGN float at[kTileSubBlocks];

  HWY_INLINE Floats strip(std::size_t index) const { return hn::Load(kFloats, at + index * kLanes); }
  HWY_INLINE void set_strip(std::size_t index, Floats values) {
    hn::Store(values, kFloats, at + index * kLanes);
  }
};

// A byte for each value of a tile.
template <class G>
struct TileCodes {
  HWY_ALIGN std::uint32_t words[kTileSubBlocks * G::kValues / 4];

  // Rounds a strip's values to a line, and writes their codes in the values' stored order.
  HWY_INLINE void set_strip(std::size_t index, const Strip<G::kValues>& strip, const Line& line) {
    const Floats inverse_scale = inverse_or_zero(line.scale);
    for (std::size_t i = 0; i < G::kValues; i += 16) {
      Words columns[4];
#pragma GCC unroll 4
      for (std::size_t column = 0; column < 4; ++column) {
        Words code[4];
#pragma GCC unroll 4
        for (std::size_t j = 0; j < 4; ++j) {
          code[j] = G::code(position<G>(strip.value[i + 4 * column + j], inverse_scale, line.offset));
        }
        columns[column] = (code[0] & word(0xFF)) | hn::ShiftLeft<8>(code[1] & word(0xFF)) |
                          hn::ShiftLeft<16>(code[2] & word(0xFF)) | hn::ShiftLeft<24>(code[3]);
      }
      store_columns(columns, G::kValues / 4, words + (index * kLanes * G::kValues + i) / 4);
    }
  }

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

// Pads the last tile with zeros.
template <class Block>
bool encode_blocks(Input input, std::size_t count, std::byte* out) {
  constexpr std::size_t kTileValues = kTileSubBlocks * Block::Grid::kValues;
  constexpr std::size_t kTileBlocks = kTileValues / Block::kValues;
  auto* blocks = reinterpret_cast<Block*>(out);
  for (; count >= kTileValues; count -= kTileValues, input = input.from(kTileValues), blocks += kTileBlocks) {
    if (count >= 2 * kTileValues) {
      prefetch<kTileValues>(input.values + kTileValues);
      if (input.importance != nullptr) prefetch<kTileValues>(input.importance + kTileValues);
    }
    if (!Block::encode_tile(input, blocks)) return false;
  }
  if (count == 0) return true;
  float padded[kTileValues] = {};
  float padded_importance[kTileValues] = {};
  Block last[kTileBlocks];
  std::copy_n(input.values, count, padded);
  if (input.importance != nullptr) std::copy_n(input.importance, count, padded_importance);
  if (!Block::encode_tile({padded, input.importance == nullptr ? nullptr : padded_importance}, last))
    return false;
  std::copy_n(last, count / Block::kValues, blocks);
  return true;
}

template <class G, class Code>
HWY_INLINE void decode_sub_block(const Code* codes, float scale, float offset, float* out) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < G::kValues; i += kLanes) {
    Floats values = splat(scale) * G::level_of(load_codes(codes + i));
    if constexpr (G::kOffset != Offset::kNone) values += splat(offset);
    hn::StoreU(values, kFloats, out + i);
  }
}

template <class Block>
void decode_blocks(const std::byte* bytes, std::size_t count, float* out) {
  const auto* block = reinterpret_cast<const Block*>(bytes);
  for (const float* end = out + count; out != end; out += Block::kValues, ++block) block->decode(out);
}

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
