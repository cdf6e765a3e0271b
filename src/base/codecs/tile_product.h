// The one matrix product that calibration and error feedback are built from. It holds no lock and no
// thread, and sums in a fixed order, so that callers may share out the tiles as they like.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace weigh {

inline constexpr std::size_t kTileSide = 32;
// Two strips of this many rows stay in a core's own cache.
inline constexpr std::size_t kStripRows = 512;

struct alignas(64) TileRow : std::array<float, kTileSide> {};
using Tile = std::array<TileRow, kTileSide>;

void* allocate_tiles(std::size_t bytes);
void free_tiles(void* tiles);

// Before 2.38, glibc seldom reuses what an aligned `new` has freed, and a run would grow with every layer.
template <typename Item>
struct TileAllocator {
  using value_type = Item;

  Item* allocate(std::size_t count) { return static_cast<Item*>(allocate_tiles(count * sizeof(Item))); }
  void deallocate(Item* items, std::size_t /*count*/) { free_tiles(items); }
  bool operator==(const TileAllocator&) const = default;
};
using TileRows = std::vector<TileRow, TileAllocator<TileRow>>;
using Tiles = std::vector<Tile, TileAllocator<Tile>>;

// tile[i][j] += sign * (the sum over k of a[k][i] * b[k][j]), for two strips of `rows` rows of kTileSide
// values. Its last bits depend on whether the CPU fuses multiplications and additions.
void add_product(const float* a, const float* b, std::size_t rows, float sign, Tile& tile);

Tile transposed(const Tile& tile);

}  // namespace weigh
