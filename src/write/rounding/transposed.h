// Swaps the axes of a small matrix.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace weigh {

template <typename Item>
std::vector<Item> transposed(std::span<const Item> items, std::size_t rows) {
  constexpr std::size_t kTile = 16;
  const std::size_t width = items.size() / rows;
  std::vector<Item> result(items.size());
  for (std::size_t start = 0; start < rows; start += kTile) {
    for (std::size_t column = 0; column < width; ++column) {
      for (std::size_t row = start; row < std::min(rows, start + kTile); ++row)
        result[column * rows + row] = items[row * width + column];
    }
  }
  return result;
}

}  // namespace weigh
