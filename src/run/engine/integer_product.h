// The product of two matrices of 16-bit integers.
//
// A line is a row or column along which the product sums. It is cut into blocks, and each block is scaled to
// the same Euclidean length, so that no sum of products can overflow. For normal values the error is a fifth
// of BF16's. An outlier makes it larger for the rest of its block.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weigh::engine::packed {

// A block has its scale in the first, and two values in each of the others.
using Entry = std::uint32_t;

// A panel has the first entries of so many lines side by side, then their next ones, and so on.
inline constexpr std::int64_t kPanelLines = 16;

bool is_supported();

std::int64_t entries_for(std::int64_t values);
// With those that fill up the widest tile.
std::int64_t panels_for(std::int64_t lines);

void narrow_line(std::span<const float> values, Entry* line);
// Makes panels of the columns of a matrix, or a thread's share of them.
void narrow_columns(const float* rows, std::int64_t height, std::int64_t width, Entry* panels, int thread,
                    int threads);

struct Row {
  const Entry* line;
  float* sums;
};

struct Product {
  std::span<const Row> rows;
  std::int64_t step;  // from one entry of a row to its next
  const Entry* panels;
  std::int64_t columns;
  std::int64_t entries;  // of a line
  bool is_added;
  std::int64_t diagonal;  // the first row's; later columns are not wanted
};

// One thread's share of one or more products.
class Share {
 public:
  Share(int thread, int threads) : thread_(thread), threads_(threads) {}

  void multiply(const Product& product);

 private:
  int thread_;
  int threads_;
  std::int64_t next_ = 0;
};

}  // namespace weigh::engine::packed
