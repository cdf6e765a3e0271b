#include "write/convert/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <random>

namespace weigh {
namespace {

constexpr std::uint64_t kWidth = 256;
constexpr std::uint64_t kWeightRows = 1536;
constexpr std::uint32_t kWeights = 4;

// Each weight is left out, whole, cut into tensors, a stack of every other piece, or transposed.
Layout random_layout(std::mt19937& random) {
  Layout layout;
  for (std::uint32_t weight = 0; weight < kWeights; ++weight) {
    const std::uint64_t rows = kWeightRows / (1 + random() % 4);
    const auto add = [&](View view) { layout.tensors.push_back({.view = std::move(view)}); };
    const auto form = random() % 5;
    if (form == 1) add({{kWeightRows, kWidth}, {{weight, 0, kWeightRows}}});
    for (std::uint64_t row = 0; form == 2 && row < kWeightRows; row += rows)
      add({{rows, kWidth}, {{weight, row, rows}}});
    if (form == 3) add({{2, 384, kWidth}, {{weight, 384, 384}, {weight, 1152, 384}}});
    if (form == 4)
      add({.shape = {kWidth, kWeightRows}, .pieces = {{weight, 0, kWeightRows}}, .transposed = true});
  }
  std::ranges::shuffle(layout.tensors, random);
  return layout;
}

// As the pipeline cuts them.
std::vector<Job> all_jobs(std::span<const Track> tracks, std::uint64_t values) {
  std::vector<Job> jobs;
  for (Stretch& stretch : plan_stretches(tracks)) {
    for (RowRange& left = stretch.work.rows; left.count > 0;) {
      const RowRange rows = jobs.emplace_back(stretch.work).rows = first_job_of(stretch.work, values);
      std::ranges::copy(riding_jobs(stretch, rows, values), std::back_inserter(jobs));
      left = {rows.first + rows.count, left.count - rows.count};
    }
  }
  return jobs;
}

TEST(Schedule, EveryRowOfEveryTrackIsInOneJobThatStartsWhereItMay) {
  const Model model;
  const std::array<Encoding, 3> encodings = {
      {{DType::kQ8_0}, {DType::kBF16, Method::kFp8Block, 8, 128}, {DType::kBF16, Method::kMlx, 4, 64}}};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::deque<Layout> layouts;
    std::deque<Importance> importances;
    std::vector<Track> tracks;
    std::map<const OutputTensor*, std::vector<int>> uses;
    while (tracks.size() < 3) {
      const Layout& layout = layouts.emplace_back(random_layout(random));
      const std::vector<Destination> destinations = {{nullptr, encodings[random() % encodings.size()]}};
      tracks.push_back({&layout,
                        &importances.emplace_back(model, layout, std::nullopt),
                        {layout.tensors.size(), destinations}});
      for (const OutputTensor& tensor : layout.tensors) uses[&tensor].resize(row_count(tensor.view.shape));
    }
    for (const Job& job : all_jobs(tracks, 1 + random() % 100'000)) {
      const Shape& shape = job.tensor->view.shape;
      const std::uint64_t within = job.rows.first % rows_per_matrix(shape);
      ASSERT_EQ(within % row_unit(*job.importance, job.destinations, row_length(shape)), 0U);
      ASSERT_LE(within + job.rows.count, rows_per_matrix(shape));
      for (std::uint64_t row = 0; row < job.rows.count; ++row) ++uses[job.tensor].at(job.rows.first + row);
    }
    for (const auto& [tensor, counts] : uses)
      ASSERT_EQ(counts, std::vector(counts.size(), 1)) << "round " << round;
  }
}

}  // namespace
}  // namespace weigh
