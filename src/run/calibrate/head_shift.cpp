#include "run/calibrate/head_shift.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/codecs/arithmetic.h"
#include "base/io/local_file.h"
#include "write/rounding/correction.h"

namespace weigh {
namespace {

// For each token of those windows, the sums over its rounded row and that row's error, side by side.
Triangle sum_rows(const Walk& walk, const Walk::LookUp& rounded, std::span<const float> gains,
                  std::span<const Window> windows, std::size_t first_window) {
  const std::size_t width = gains.size();
  std::map<Window::value_type, float> counts;
  for (const Window& window : windows) {
    for (const Window::value_type token : window) ++counts[token];
  }
  Triangle sums(2 * width);
  std::vector<float> rows;
  for (std::size_t number = 0; number < windows.size(); ++number) {
    const Walk::States exact = walk.read(0, first_window + number);
    for (std::size_t at = 0; at < windows[number].size(); ++at) {
      const auto count = counts.extract(windows[number][at]);
      if (!count) continue;
      rows.resize(rows.size() + 2 * width);
      const std::span row = std::span(rows).last(2 * width);
      rounded(count.key(), row.first(width));
      for (std::size_t i = 0; i < width; ++i) {
        const float weight = std::sqrt(count.mapped()) * gains[i];
        row[width + i] = weight * (exact[at * width + i] - row[i]);
        row[i] *= weight;
      }
    }
    if (rows.size() >= kStripRows * 2 * width || number + 1 == windows.size())
      sums.add_square_of(std::exchange(rows, {}));
  }
  return sums;
}

Moments moments_in(const Triangle& sums, std::size_t width, std::uint64_t tokens) {
  Triangle hessian(width);
  std::vector<float> cross(width * width);
  for (std::size_t row = 0; row < width; ++row) {
    for (std::size_t column = 0; column < width; ++column) {
      if (column <= row) hessian.at(row, column) = sums.at(row, column);
      cross[row * width + column] = sums.at(width + row, column);
    }
  }
  return {{width, std::move(hessian), tokens}, std::move(cross)};
}

}  // namespace

std::vector<float> fit_head_shift(const Calibration& calibration, const Walk& walk,
                                  const Walk::LookUp& rounded) {
  const std::vector<float> gains = walk.tied_head_gains();
  if (gains.empty()) return {};
  const std::size_t width = gains.size();
  const auto moments_of = [&](std::size_t first, std::size_t count) {
    const auto windows = std::span(calibration.sequence).subspan(first, count);
    return moments_in(sum_rows(walk, rounded, gains, windows, first), width, tokens_in(windows));
  };
  Moments held_out = moments_of(calibration.fitted(), calibration.held_out);
  held_out.cross = checked_rows(held_out.cross, width);
  Moments fitted = moments_of(0, calibration.fitted());
  const Factor factor = fitted.hessian.factor(fitted.hessian.sequence_damping());
  return fit_correction(std::move(fitted), factor, held_out);
}

void shift_states(std::span<const float> shift, std::size_t width, const std::filesystem::path& from,
                  const std::filesystem::path& to, const Monitor& monitor) {
  constexpr std::size_t kTaskRows = 4 * kTileSide;
  constexpr std::size_t kTasks = 32;
  const InputCorrection product(shift, width);
  const SourcePtr input = open_local_file(from);
  EntryWriter output(to, Lifetime::kScratch);
  std::vector<float> states;
  for (std::uint64_t at = 0; at < input->size(); at += states.size() * sizeof(float)) {
    throw_if_cancelled(monitor.cancel);
    const std::size_t step = kTaskRows * width;
    states.resize(std::min<std::uint64_t>(kTasks * step, (input->size() - at) / sizeof(float)));
    input->read(at, std::as_writable_bytes(std::span(states)));
    tbb::parallel_for(std::size_t{0}, states.size(), step, [&](std::size_t first) {
      const std::span rows = std::span(states).subspan(first, std::min(step, states.size() - first));
      add_scaled(product.change_of(rows), 1, rows);
    });
    output.append(engine::bytes_of_all(std::span(states)));
  }
  output.commit();
}

}  // namespace weigh
