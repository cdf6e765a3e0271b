#include "write/rounding/hessian.h"

#include <tbb/collaborative_call_once.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace weigh {

namespace {

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// `result` has its order and energies. `places` says where `sums` has each position of that order.
void fill_factor(const Triangle& sums, std::span<const std::uint32_t> places, float damping, Factor& result) {
  const std::size_t n = places.size();
  const std::size_t panels = ceil_div(n, kPanelColumns);
  std::vector<float> deviations(n);
  std::vector<float> inverses(n);
  std::vector<std::size_t> positions(n);
  for (std::size_t i = 0; i < n; ++i) {
    deviations[i] = std::sqrt(result.energies[result.order[i]]);
    inverses[i] = 1 / deviations[i];
    positions[places[i]] = i;
  }

  // Correlations, which floats can factor however the inputs' sizes differ.
  std::optional<Triangle> lower;
  for (bool is_factored = false; !is_factored; damping *= 4) {
    lower.emplace(n);
    const float trust = damping > 1000 ? 0 : 1 / (1 + damping);
    tbb::parallel_for(std::size_t{0}, panels, [&](std::size_t band) {
      const std::vector<float> columns = sums.symmetric_columns(band * kTileSide);
      std::vector<float> ordered(n, 1);
      for (std::size_t start = 0; start < columns.size(); start += n) {
        const std::size_t j = positions[band * kTileSide + start / n];
        for (std::size_t i = j + 1; i < n; ++i)
          ordered[i - j] = trust == 0 ? 0 : columns[start + places[i]] * inverses[i] * inverses[j] * trust;
        lower->set_column(j, ordered);
      }
    });
    is_factored = lower->factorize();
  }
  std::vector<float> pivots(n);
  for (std::size_t j = 0; j < n; ++j) {
    pivots[j] = lower->at(j, j) * deviations[j];
    result.costs[result.order[j]] = pivots[j] * pivots[j];
  }
  tbb::parallel_for(std::size_t{0}, panels, [&](std::size_t panel) {
    const std::size_t start = panel * kPanelColumns;
    float* row = &result.panels[Factor::panel_start(n, panel)];
    for (std::size_t i = start; i < n; ++i, row += kPanelColumns) {
      for (std::size_t j = start; j < std::min(i, start + kPanelColumns); ++j)
        row[j - start] = lower->at(i, j) * deviations[i] / pivots[j];
    }
  });
}

// In the factor's own order.
Triangle hessian_of(const Factor& factor) {
  const std::size_t n = factor.order.size();
  Triangle lower(n);
  tbb::parallel_for<std::size_t>(0, ceil_div(n, kPanelColumns), [&](std::size_t panel) {
    const std::size_t start = panel * kPanelColumns;
    std::array<float, kPanelColumns> pivots{};
    for (std::size_t j = start; j < std::min(n, start + kPanelColumns); ++j)
      lower.at(j, j) = pivots[j - start] = std::sqrt(factor.costs[factor.order[j]]);
    const float* row = &factor.panels[Factor::panel_start(n, panel)];
    for (std::size_t i = start; i < n; ++i, row += kPanelColumns) {
      for (std::size_t j = start; j < std::min(i, start + kPanelColumns); ++j)
        lower.at(i, j) = row[j - start] * pivots[j - start];
    }
  });
  return lower.times_transpose();
}

Factor order_by_panels(const Factor& factor) {
  const std::size_t n = factor.order.size();
  const Triangle sums = hessian_of(factor);
  std::vector<float> panel_energies(ceil_div(n, kPanelColumns));
  for (std::size_t i = 0; i < n; ++i) panel_energies[i / kPanelColumns] += factor.energies[i];
  Factor result(n);
  result.energies = factor.energies;
  std::iota(result.order.begin(), result.order.end(), 0);
  std::ranges::stable_sort(result.order, {},
                           [&](std::uint32_t column) { return panel_energies[column / kPanelColumns]; });
  std::vector<std::uint32_t> earlier(n);
  for (std::uint32_t i = 0; i < n; ++i) earlier[factor.order[i]] = i;
  std::vector<std::uint32_t> places(n);
  for (std::size_t i = 0; i < n; ++i) places[i] = earlier[result.order[i]];
  fill_factor(sums, places, 1e-3F, result);
  return result;
}

Triangle in_own_order(const Factor& factor) {
  const std::size_t n = factor.order.size();
  const Triangle sums = hessian_of(factor);
  std::vector<std::uint32_t> positions(n);
  for (std::uint32_t i = 0; i < n; ++i) positions[factor.order[i]] = i;
  Triangle result(n);
  tbb::parallel_for<std::size_t>(0, ceil_div(n, kTileSide), [&](std::size_t band) {
    const std::vector<float> columns = sums.symmetric_columns(band * kTileSide);
    std::vector<float> ordered(n);
    for (std::size_t start = 0; start < columns.size(); start += n) {
      const std::size_t j = factor.order[band * kTileSide + start / n];
      for (std::size_t i = j; i < n; ++i) ordered[i - j] = columns[start + positions[i]];
      result.set_column(j, ordered);
    }
  });
  return result;
}

}  // namespace

// Its callers may be plain threads, which would otherwise start as many more as there are cores.
template <typename Result>
class Factor::Lazy {
 public:
  explicit Lazy(int threads) : arena_(threads > 0 ? threads : tbb::task_arena::automatic) {}

  const Result& get(Result (*make)(const Factor&), const Factor& factor) {
    if (!is_made_) {
      arena_.execute([&] { tbb::collaborative_call_once(once_, [&] { result_ = make(factor); }); });
      is_made_ = true;
    }
    return result_.value();
  }

 private:
  tbb::task_arena arena_;
  tbb::collaborative_once_flag once_;
  std::atomic<bool> is_made_ = false;
  std::optional<Result> result_;
};

Factor::Factor(std::size_t width, int threads)
    : costs(width),
      energies(width),
      order(width),
      panels(panel_start(width, ceil_div(width, kPanelColumns))),
      reordered_(std::make_shared<Lazy<Factor>>(threads)),
      hessian_(std::make_shared<Lazy<Triangle>>(threads)) {}

const Factor& Factor::by_panels() const { return reordered_->get(order_by_panels, *this); }

const Triangle& Factor::unscaled_hessian() const { return hessian_->get(in_own_order, *this); }

Factor Factor::with_columns_scaled(std::span<const float> scales) const {
  // The copy shares it, and could not work it out.
  unscaled_hessian();
  Factor scaled = *this;
  scaled.column_scales.assign(scales.begin(), scales.end());
  scaled.reordered_ = std::make_shared<Lazy<Factor>>(0);
  float* entry = scaled.panels.data();
  for (std::size_t start = 0; start < order.size(); start += kPanelColumns) {
    std::array<float, kPanelColumns> own{};
    for (std::size_t j = start; j < std::min(order.size(), start + kPanelColumns); ++j)
      own[j - start] = scales[order[j]];
    for (std::size_t i = start; i < order.size(); ++i) {
      const float inverse = 1 / scales[order[i]];
      for (const float scale : own) *entry++ *= scale * inverse;
    }
  }
  return scaled;
}

void Hessian::add(std::span<const float> rows) {
  sums_.add_square_of(rows);
  count_ += rows.size() / width_;
}

Factor Hessian::factor(float damping, bool is_looked_up) const {
  const std::size_t n = width_;
  std::vector<float> diagonal(n);
  for (std::size_t i = 0; i < n; ++i) diagonal[i] = sums_.at(i, i);
  // A few tokens, such as reach a rare expert, do not even tell which of its inputs are small.
  const float floor = std::max(median_of(diagonal), 1e-20F) *
                      ((is_looked_up ? 0.5F : 0.01F) + 8 / static_cast<float>(count_ + 1));
  Factor result(n);
  std::iota(result.order.begin(), result.order.end(), 0);
  std::ranges::stable_sort(result.order, {}, [&](std::uint32_t column) { return diagonal[column]; });
  for (std::size_t i = 0; i < n; ++i) result.energies[i] = diagonal[i] + floor;
  fill_factor(sums_, result.order, damping, result);
  return result;
}

Factor Hessian::factor_as_part_of(const Hessian& all) && {
  const std::uint64_t borrowed = std::min<std::uint64_t>(2 * width_, all.count_);
  sums_.add(all.sums_, static_cast<float>(borrowed) / static_cast<float>(all.count_));
  count_ += borrowed;
  return factor(all.sequence_damping() + columns_per_token());
}

}  // namespace weigh
