#include "base/codecs/tile_product.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <new>

#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/tile_product.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

// Half of the vector registers hold sums.
constexpr std::size_t kHeight = HWY_ARCH_ARM_A64 || kLanes == 16 ? 8 : 4;

// So many rows of both strips stay in the first cache while the whole tile is summed.
constexpr std::size_t kNearRows = 64;

HWY_INLINE void add_near_rows(const float* a, const float* b, std::size_t rows, float sign, Tile& tile) {
  for (std::size_t i = 0; i < kTileSide; i += kHeight) {
    for (std::size_t j = 0; j < kTileSide; j += 2 * kLanes) {
      Floats left[kHeight];
      Floats right[kHeight];
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kHeight; ++n) left[n] = right[n] = splat(0);
#pragma GCC unroll 2
      for (std::size_t at = 0; at < rows * kTileSide; at += kTileSide) {
        const Floats first = hn::LoadU(kFloats, b + at + j);
        const Floats second = hn::LoadU(kFloats, b + at + j + kLanes);
#pragma GCC unroll 8
        for (std::size_t n = 0; n < kHeight; ++n) {
          const Floats factor = splat(a[at + i + n]);
          left[n] = hn::MulAdd(factor, first, left[n]);
          right[n] = hn::MulAdd(factor, second, right[n]);
        }
      }
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kHeight; ++n) {
        float* sums = &tile[i + n][j];
        hn::Store(hn::Load(kFloats, sums) + splat(sign) * left[n], kFloats, sums);
        hn::Store(hn::Load(kFloats, sums + kLanes) + splat(sign) * right[n], kFloats, sums + kLanes);
      }
    }
  }
}

void add_product_simd(const float* a, const float* b, std::size_t rows, float sign, Tile& tile) {
  for (std::size_t row = 0; row < rows; row += kNearRows)
    add_near_rows(a + row * kTileSide, b + row * kTileSide, std::min(kNearRows, rows - row), sign, tile);
}

void transpose_simd(const Tile& tile, Tile& result) {
  for (std::size_t row = 0; row < kTileSide; row += kLanes) {
    for (std::size_t column = 0; column < kTileSide; column += 4) {
      Floats columns[4];
      load_columns(&tile[row][column], kTileSide, columns);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) hn::Store(columns[i], kFloats, &result[column + i][row]);
    }
  }
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh {
namespace codecs {
HWY_EXPORT(add_product_simd);
HWY_EXPORT(transpose_simd);
}  // namespace codecs

void* allocate_tiles(std::size_t bytes) {
  void* tiles = hwy::AllocateAlignedBytes(std::max(bytes, sizeof(TileRow)), nullptr, nullptr);
  if (tiles == nullptr) throw std::bad_alloc();
  return tiles;
}

void free_tiles(void* tiles) { hwy::FreeAlignedBytes(tiles, nullptr, nullptr); }

void add_product(const float* a, const float* b, std::size_t rows, float sign, Tile& tile) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(add_product_simd)(a, b, rows, sign, tile);
}

Tile transposed(const Tile& tile) {
  using namespace codecs;
  Tile result;
  HWY_DYNAMIC_DISPATCH(transpose_simd)(tile, result);
  return result;
}

}  // namespace weigh
#endif
