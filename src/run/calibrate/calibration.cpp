#include "run/calibrate/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/monitor.h"
#include "base/core/units.h"
#include "plan/recipe/layout.h"
#include "read/decode/view_reader.h"
#include "read/formats/imatrix.h"
#include "read/model/architecture.h"
#include "run/calibrate/collector.h"
#include "run/calibrate/kept_sums.h"
#include "run/runner/engine.h"
#include "run/runner/texts.h"
#include "run/runner/walk.h"
#include "write/rounding/covariance.h"
#include "write/rounding/factors.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Without its folder.
Calibration choose_windows(Engine& engine, const Runnable& model, const CalibrationOptions& options,
                           std::vector<std::string>& warnings) {
  const std::uint64_t length =
      std::min(options.effort.window, window_length(model.architecture, std::nullopt));
  const std::uint64_t tokens = options.effort.tokens_for(model.architecture);
  std::vector<Window> windows;
  std::optional<TextUse> own_text;
  for (const Corpus& text : options.texts) {
    Slice slice =
        cut_into_windows(engine, text, length, text.is_own ? tokens / length : UINT64_MAX, warnings);
    std::ranges::move(slice.windows, std::back_inserter(windows));
    if (text.is_own) own_text = slice.use;
  }
  if (own_text && own_text->tokens < tokens / 8)
    warnings.push_back(
        fmt::format("{} fills only {} of the {} tokens that this effort calibrates on. A longer text gives a "
                    "better quant.",
                    own_text->name, format_exact(own_text->tokens), format_exact(tokens)));
  if (const std::uint64_t width = widest_input(model.architecture); !own_text && options.with_factors &&
                                                                    options.effort.tokens_per_column > 0 &&
                                                                    windows.size() * length < 2 * width)
    warnings.push_back(
        fmt::format("The built-in text has {} tokens, which is few for matrices with {} columns. Give "
                    "--calibrate a text or a data set of {} tokens for a better quant.",
                    format_exact(windows.size() * length), format_exact(width), format_exact(tokens)));
  return {{}, spread_over(windows, tokens / length), own_text};
}

// The engine prepares each weight anew for every run, so short windows follow each other in one.
std::vector<Window> joined(std::span<const Window> windows, std::uint64_t length) {
  std::vector<Window> runs;
  for (const Window& window : windows) {
    if (runs.empty() || runs.back().size() + window.size() > length) runs.emplace_back();
    runs.back().insert(runs.back().end(), window.begin(), window.end());
  }
  return runs;
}

fs::path sums_path(const Walk& walk, std::size_t step) {
  return walk.folder() / fmt::format("sums-{}", step);
}

// Empty, with the walk back at its start, unless all that its earlier steps made is still there.
InputStatistics earlier_sums(Walk& walk, const fs::path& folder) {
  InputStatistics sums;
  for (std::size_t step = 0; step < walk.step(); ++step) {
    if (read_sums(sums_path(walk, step), folder, sums)) continue;
    walk.start_over();
    return {};
  }
  return sums;
}

InputStatistics walk_layers(Engine& engine, const Runnable& model, const Layout& layout,
                            const Calibration& calibration, const CalibrationOptions& options,
                            const Monitor& monitor) {
  const std::string news = fmt::format("calibrating on {} tokens", format_exact(calibration.tokens()));
  monitor.announce(Stage::kCalibrating, news);
  const std::vector<Window> runs =
      joined(calibration.windows, window_length(model.architecture, std::nullopt));
  const std::size_t windows = runs.size();
  Walk walk(engine, model, runs,
            {calibration.folder.filename(), engine::Purpose::kObserve, Stage::kCalibrating,
             std::ranges::max(runs, {}, &Window::size).size()},
            monitor);
  InputStatistics all = earlier_sums(walk, calibration.folder);
  for (int most_passes = 1; !walk.is_done();) {
    walk.enter();
    std::vector<std::string> weights;
    for (const OutputTensor& tensor : layout.tensors) {
      if (!tensor.fixed_type && !tensor.is_mtp && walk.holds(tensor.name)) weights.push_back(tensor.name);
    }
    Collector collector(engine, calibration, model.architecture, options);
    for (int pass = 1; pass == 1 || !weights.empty(); ++pass) {
      if (pass > most_passes) monitor.announce(Stage::kCalibrating, fmt::format("{}, pass {}", news, pass));
      most_passes = std::max(most_passes, pass);
      walk.observe(weights);
      for (std::size_t i = 0; i < windows; ++i) {
        const Walk::States states = walk.advance(
            i, walk.read(0, i),
            [&](const std::string& weight, const WeightInputs& inputs) { collector.add(weight, inputs); });
        if (pass == 1) walk.save(0, i, states);
        monitor.advance(Stage::kCalibrating, walk.step() * windows + (pass == 1 ? i + 1 : windows),
                        walk.slices().size() * windows);
      }
      weights = collector.finish_pass(monitor);
    }
    InputStatistics own = collector.statistics();
    write_sums(sums_path(walk, walk.step()), own);
    all.sums.merge(own.sums);
    all.peaks.merge(own.peaks);
    all.owners.merge(own.owners);
    walk.leave(static_cast<double>(walk.step() + 1) / static_cast<double>(walk.slices().size()));
  }
  return all;
}

}  // namespace

std::uint64_t Calibration::tokens() const {
  std::uint64_t sum = 0;
  for (const Window& window : windows) sum += window.size();
  return sum;
}

std::uint64_t calibration_tokens(const CalibrationOptions& options, const Architecture& architecture) {
  constexpr std::uint64_t kBytesPerToken = 3;
  std::uint64_t bytes = 0;
  for (const Corpus& text : options.texts) bytes += text.is_own ? text.bytes() : text.text.size();
  return std::min(options.effort.tokens_for(architecture), bytes / kBytesPerToken);
}

std::uint64_t calibration_cost(const CalibrationOptions& options) {
  // The covariances cost half as much as the model.
  return calibration_tokens(options, {}) * 3 / 2;
}

Calibration calibrate_model(const Runnable& model, const Layout& layout, const CalibrationOptions& options,
                            const Monitor& monitor, std::vector<std::string>& warnings) {
  Engine engine(monitor, options.threads, /*yields=*/true);
  engine.load(model, engine::Purpose::kVocabulary);
  Calibration calibration = choose_windows(engine, model, options, warnings);
  if (calibration.own_text) monitor.announce(Stage::kPlanning, describe(*calibration.own_text));
  calibration.folder =
      cache_path(kCalibrationCache) / make_key({model.identity, engine.build(), key_of(calibration.windows),
                                                options.dataset, options.with_factors ? "factors" : ""});
  const FileLock lock = lock_entry(calibration.folder, monitor);
  if (open_entry(calibration.imatrix()) && open_entry(calibration.peaks()) &&
      has_all_factors(calibration.folder))
    return calibration;
  const InputStatistics statistics = walk_layers(engine, model, layout, calibration, options, monitor);
  write_peaks(calibration, statistics.peaks);
  write_factor_index(calibration.folder, statistics.owners);
  write_entry(calibration.imatrix(),
              imatrix_bytes(statistics.sums, options.dataset, calibration.windows.size(),
                            calibration.windows.front().size()));
  return calibration;
}

}  // namespace weigh
