#include "read/decode/view_reader.h"

#include <gtest/gtest.h>

#include <numeric>

#include "base/io/memory_source.h"
#include "read/families/common/interpret.h"

namespace weigh {
namespace {

// One weight of 4 rows by 3 columns that counts from 0 to 11.
Model counting_model() {
  std::vector<float> values(12);
  std::iota(values.begin(), values.end(), 0.0F);
  Checkpoint checkpoint;
  checkpoint.files.push_back({"m", memory_source("m", {reinterpret_cast<const char*>(values.data()), 48})});
  checkpoint.tensors.push_back({"w", {4, 3}, DType::kF32, 0, 0, 48});
  return interpret(std::move(checkpoint));
}

std::vector<float> read(const View& view, RowRange rows) {
  std::vector<float> out(rows.count * row_length(view.shape));
  read_view(counting_model(), view, rows, out);
  return out;
}

TEST(View, ReordersRowsAndColumnsThenMaps) {
  const View view{{4, 2}, {{0, 0, 4}}, false, {0, 2, 1, 3}, {2, 0}, [](float value) { return value + 100; }};
  EXPECT_EQ(read(view, {1, 2}), (std::vector<float>{108, 106, 105, 103}));
}

TEST(View, TransposesEachPiece) {
  const View view{{2, 3, 2}, {{0, 0, 2}, {0, 2, 2}}, true};
  EXPECT_EQ(read(view, {0, 3}), (std::vector<float>{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(read(view, {4, 2}), (std::vector<float>{7, 10, 8, 11}));
}

TEST(View, ShuffledRowsAreFetchedAsOneRange) {
  const std::vector<Piece> sources = sources_of({{4, 3}, {{0, 0, 4}}, false, {0, 2, 1, 3}}, {0, 4});
  ASSERT_EQ(sources.size(), 1U);
  EXPECT_EQ(sources[0].rows, 4U);
}

}  // namespace
}  // namespace weigh
