// Where each type keeps the fields of a CodebookBlock. One description serves for packing and unpacking.
#include <algorithm>
#include <bit>

#include "base/codecs/codebook.h"
#include "base/codecs/packing.h"

namespace weigh::codecs {
namespace {

// Calls field(number, low, bits) for each run of a number's bits, in the order in which they fill the block.
template <class Block, class Half, class Field>
void walk_fields(DType type, Block& block, Half& d, Field field) {
  const auto each = [&](auto& numbers, std::size_t first, std::size_t count, int low, int bits) {
    for (std::size_t i = first; i < first + count; ++i) field(numbers[i], low, bits);
  };
  if (type != DType::kIQ1_M) field(d, 0, 16);
  switch (type) {
    case DType::kIQ1_S:
      each(block.entries, 0, 32, 0, 8);
      for (std::size_t i = 0; i < 8; ++i) {
        each(block.entries, 4 * i, 4, 8, 3);
        field(block.codes[i], 0, 3);
        field(block.signs[4 * i], 0, 1);
      }
      return;
    case DType::kIQ1_M:
      each(block.entries, 0, 32, 0, 8);
      for (std::size_t i = 0; i < 32; ++i) {
        field(block.entries[i], 8, 3);
        field(block.signs[i], 0, 1);
      }
      for (int i = 0; i < 4; ++i) {
        each(block.codes, std::size_t{4} * i, 4, 0, 3);
        field(d, 4 * i, 4);
      }
      return;
    case DType::kIQ2_XS:
      for (std::size_t i = 0; i < 32; ++i) {
        field(block.entries[i], 0, 9);
        field(block.signs[i], 0, 7);
      }
      return each(block.codes, 0, 16, 0, 4);
    case DType::kIQ2_S:
      each(block.entries, 0, 32, 0, 8);
      each(block.signs, 0, 32, 0, 8);
      each(block.entries, 0, 32, 8, 2);
      return each(block.codes, 0, 16, 0, 4);
    case DType::kIQ3_S:
      each(block.entries, 0, 64, 0, 8);
      each(block.entries, 0, 64, 8, 1);
      each(block.signs, 0, 32, 0, 8);
      return each(block.codes, 0, 8, 0, 4);
    default:
      if (type == DType::kIQ3_XXS) each(block.entries, 0, 64, 0, 8);
      for (std::size_t i = 0; i < 8; ++i) {
        if (type == DType::kIQ2_XXS) each(block.entries, 4 * i, 4, 0, 8);
        each(block.signs, 4 * i, 4, 0, 7);
        field(block.codes[i], 0, 4);
      }
  }
}

// With room for a whole word to be moved at its last byte.
using Padded = std::array<std::uint8_t, 110 + 8>;

}  // namespace

void pack_block(DType type, const CodebookBlock& block, std::byte* out) {
  const auto d = std::bit_cast<std::uint16_t>(to_stored_half(block.d));
  std::uint32_t waiting = 0;
  int count = 0;
  walk_fields(type, block, d, [&](std::uint32_t number, int low, int bits) {
    waiting |= (number >> low & ((1U << bits) - 1)) << count;
    for (count += bits; count >= 8; count -= 8, waiting >>= 8) *out++ = static_cast<std::byte>(waiting);
  });
}

CodebookBlock unpack_block(DType type, const std::byte* bytes) {
  const Codebook& book = *find_codebook(type);
  Padded padded{};
  std::memcpy(padded.data(), bytes, book.block_bytes);
  CodebookBlock block;
  std::uint16_t d = 0;
  std::size_t at = 0;
  walk_fields(type, block, d, [&](auto& number, int low, int bits) {
    number |= (load_eight(&padded[at / 8]) >> at % 8 & ((1U << bits) - 1)) << low;
    at += bits;
  });
  block.d = from_stored_half(std::bit_cast<StoredHalf>(d));
  for (std::size_t i = 0; i < block.signs.size(); ++i) {
    if (book.signs == Signs::kShiftEachCode) block.signs[i] = block.signs[i / 4 * 4];
    if (book.signs == Signs::kEvenCount) block.signs[i] |= std::popcount(block.signs[i]) % 2 << 7;
  }
  return block;
}

}  // namespace weigh::codecs
