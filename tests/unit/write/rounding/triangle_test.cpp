#include "write/rounding/triangle.h"

#include <gtest/gtest.h>
#include <hwy/base.h>

#include <cmath>
#include <random>
#include <set>
#include <vector>

namespace weigh {
namespace {

// More rows than a strip, and widths that end within a tile, at one, and beyond two groups of them.
constexpr std::size_t kRows = 600;

class TriangleOfWidth : public testing::TestWithParam<std::size_t> {
 protected:
  const std::size_t width = GetParam();
  std::vector<float> rows = std::vector<float>(kRows * width);
  Triangle sums{width};

  void SetUp() override {
    std::mt19937 random(1);
    for (float& value : rows) value = std::normal_distribution<float>()(random);
    sums.add_square_of(std::span(rows).first(7 * width));
    sums.add_square_of(std::span(rows).subspan(7 * width));
  }

  // Every entry would take long without optimisation.
  template <typename Check>
  void for_some_entries(const Check& check) const {
    for (std::size_t row = width; row-- > 0;) {
      for (std::size_t column = row % 53; column < row; column += 53) check(row, column);
      check(row, row);
    }
  }
};

TEST_P(TriangleOfWidth, SumsTheProductsOfColumns) {
  for_some_entries([&](std::size_t row, std::size_t column) {
    double expected = 0;
    for (std::size_t start = 0; start < rows.size(); start += width)
      expected += double{rows[start + row]} * rows[start + column];
    ASSERT_NEAR(sums.at(row, column), expected, 2e-3) << row << ", " << column;
  });
}

TEST_P(TriangleOfWidth, HasAFactorWhoseSquareItIs) {
  for (std::size_t i = 0; i < width; ++i) sums.at(i, i) += 100;
  Triangle factor = sums;
  ASSERT_TRUE(factor.factorize());
  for_some_entries([&](std::size_t row, std::size_t column) {
    double product = 0;
    for (std::size_t k = 0; k <= column; ++k) product += double{factor.at(row, k)} * factor.at(column, k);
    ASSERT_NEAR(product, sums.at(row, column), 5e-3) << row << ", " << column;
  });
}

TEST_P(TriangleOfWidth, HasNoFactorUnlessItIsPositive) {
  for (const float last : {-1.0F, NAN}) {
    Triangle broken = sums;
    broken.at(width - 1, width - 1) = last;
    EXPECT_FALSE(broken.factorize());
  }
}

INSTANTIATE_TEST_SUITE_P(Widths, TriangleOfWidth, testing::Values(1, 31, 64, 810));

// A sanitizer holds freed memory back.
#if defined(__GLIBC__) && !HWY_IS_ASAN
TEST(Triangle, TakesTheMemoryThatAnEarlierOneFreed) {
  std::set<const void*> places;
  std::vector<std::vector<char>> names;
  for (int layer = 0; layer < 400; ++layer) {
    const Triangle sums(160);
    places.insert(sums.band(0));
    for (std::size_t bytes = 8; bytes < 128; bytes += 16) names.emplace_back(bytes);
  }
  EXPECT_LT(places.size(), 100);
}
#endif

}  // namespace
}  // namespace weigh
