#include "run/engine/integer_product.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace weigh::engine::packed {
namespace {

constexpr int kThreads = 3;

// Its columns are the lines.
struct Matrix {
  Matrix(std::int64_t length, std::int64_t count) : height(length), width(count), values(height * width) {
    std::minstd_rand random(height + width);
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
  }

  float& at(std::int64_t row, std::int64_t column) { return values[row * width + column]; }

  std::vector<Entry> panels() const {
    std::vector<Entry> all(panels_for(width) * kPanelLines * entries_for(height));
    for (int thread = 0; thread < kThreads; ++thread)
      narrow_columns(values.data(), height, width, all.data(), thread, kThreads);
    return all;
  }

  std::int64_t height;
  std::int64_t width;
  std::vector<float> values;
};

double dot(Matrix& first, std::int64_t i, Matrix& second, std::int64_t j) {
  double sum = 0;
  for (std::int64_t row = 0; row < first.height; ++row) sum += double{first.at(row, i)} * second.at(row, j);
  return sum;
}

// D'A, added to ones if `is_added`.
std::vector<float> product_of(Matrix& down, const Matrix& across, bool is_added, std::int64_t diagonal) {
  const std::int64_t entries = entries_for(down.height);
  std::vector<Entry> lines(down.width * entries);
  std::vector<float> sums(down.width * across.width, 1);
  std::vector<float> line(down.height);
  std::vector<Row> rows;
  for (std::int64_t i = 0; i < down.width; ++i) {
    for (std::int64_t row = 0; row < down.height; ++row) line[row] = down.at(row, i);
    narrow_line(line, &lines[i * entries]);
    rows.push_back({&lines[i * entries], &sums[i * across.width]});
  }
  const std::vector<Entry> panels = across.panels();
  for (int thread = 0; thread < kThreads; ++thread)
    Share(thread, kThreads).multiply({rows, 1, panels.data(), across.width, entries, is_added, diagonal});
  return sums;
}

// The error is held against the lengths of both lines, as that of a correlation.
void expect_product(Matrix& down, Matrix& across, bool is_added, std::int64_t diagonal) {
  const std::vector<float> sums = product_of(down, across, is_added, diagonal);
  for (std::int64_t i = 0; i < down.width; ++i) {
    for (std::int64_t j = 0; j < std::min(across.width, diagonal + i + 1); ++j) {
      const double lengths = std::sqrt(dot(down, i, down, i) * dot(across, j, across, j));
      ASSERT_NEAR(sums[i * across.width + j], dot(down, i, across, j) + (is_added ? 1 : 0), 4e-4 * lengths)
          << i << ", " << j;
    }
  }
}

class IntegerProduct : public testing::Test {
  void SetUp() override {
    if (!is_supported()) GTEST_SKIP();
  }
};

TEST_F(IntegerProduct, IsRightWhereverTheShapeEnds) {
  for (const auto& [height, rows, columns] :
       {std::tuple(1, 1, 1), {7, 200, 300}, {512, 13, 17}, {513, 6, 33}, {1031, 25, 41}}) {
    Matrix down(height, rows);
    Matrix across(height, columns);
    expect_product(down, across, /*is_added=*/false, columns);
    expect_product(down, across, /*is_added=*/true, columns);
  }
}

TEST_F(IntegerProduct, FillsALowerHalf) {
  Matrix down(9, 230);
  Matrix across(9, 330);
  expect_product(down, across, /*is_added=*/true, 100);
}

TEST_F(IntegerProduct, OverflowsWithNoLine) {
  Matrix lines(1024, 6);
  for (std::int64_t row = 0; row < lines.height; ++row) {
    lines.at(row, 0) = 7;
    lines.at(row, 1) = row == 3 ? -6e4F : 0;
    lines.at(row, 2) = 0;
    lines.at(row, 3) *= 1e-10F;
    lines.at(row, 4) *= 1e12F;
  }
  lines.at(0, 5) = 3e4;
  expect_product(lines, lines, /*is_added=*/false, lines.width);
}

TEST_F(IntegerProduct, KeepsWhatIsNotFinite) {
  Matrix lines(600, 3);
  lines.at(550, 0) = std::numeric_limits<float>::infinity();
  lines.at(1, 1) = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> sums = product_of(lines, lines, /*is_added=*/false, lines.width);
  EXPECT_EQ(std::ranges::count_if(sums, [](float sum) { return std::isfinite(sum); }), 1);
}

}  // namespace
}  // namespace weigh::engine::packed
