#include "run/calibrate/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/cache/store.h"
#include "base/core/units.h"
#include "plan/recipe/layout.h"
#include "read/formats/imatrix.h"
#include "run/calibrate/sampled_text.h"
#include "run/calibrate/single_pass.h"
#include "run/runner/walk.h"
#include "write/rounding/factors.h"

namespace weigh {
namespace {

// One window in so many is held out of a sequence.
constexpr std::size_t kHeldOutEvery = 16;
constexpr std::size_t kLeastSequenceWindows = 4;

// Removes evenly spaced windows, and gives them.
std::vector<Window> take_spread(std::vector<Window>& windows, std::size_t count) {
  std::vector<Window> taken;
  taken.reserve(count);
  const std::size_t all = windows.size();
  for (std::size_t i = count; i-- > 0;) {
    const auto place = windows.begin() + static_cast<std::ptrdiff_t>((2 * i + 1) * all / (2 * count));
    taken.push_back(std::move(*place));
    windows.erase(place);
  }
  return taken;
}

// Without its folder.
Calibration choose_windows(Engine& engine, const Reference& reference, const CalibrationOptions& options,
                           const ReferenceRequest& request, std::vector<std::string>& warnings) {
  const Architecture& architecture = reference.runnable.architecture;
  TextAmounts wanted = wanted_amounts(options, architecture);
  if (!obstacle_to_walking(reference.gguf.model).empty()) wanted.sequence = 0;
  const std::uint64_t length = std::min(options.effort.window, window_length(architecture, std::nullopt));
  const std::size_t most = std::max<std::size_t>(wanted.most() / length, 1);
  Calibration calibration;
  std::vector<Window> given;
  for (const Corpus& text : options.texts) {
    Slice slice = cut_into_windows(engine, text, length, text.is_own ? most : UINT64_MAX, warnings);
    std::ranges::move(slice.windows, std::back_inserter(given));
    if (text.is_own) calibration.own_text = slice.use;
  }
  if (const std::optional<TextUse>& own = calibration.own_text; own && own->tokens < wanted.single_pass / 8)
    warnings.push_back(
        fmt::format("{} fills only {} of the {} tokens that this effort calibrates on. A longer text gives a "
                    "better quant.",
                    own->name, format_exact(own->tokens), format_exact(wanted.most())));
  given = spread_over(given, most);
  std::vector<Window> sampled;
  if (wanted.is_sampled && given.size() < most)
    sampled = write_windows(engine, reference, given, most - given.size(), request, warnings);

  std::vector<Window> held_out;
  if (const std::size_t all = given.size() + sampled.size();
      wanted.sequence > 0 && all >= kLeastSequenceWindows) {
    calibration.held_out = std::max<std::size_t>(all / kHeldOutEvery, 1);
    // The built-in text has what the model would seldom write, so all of it is fitted to.
    held_out = take_spread(sampled.size() >= calibration.held_out ? sampled : given, calibration.held_out);
    for (const std::vector<Window>* part : {&given, &sampled, &held_out})
      calibration.sequence.insert(calibration.sequence.end(), part->begin(), part->end());
  }
  const std::size_t once = std::max<std::size_t>(wanted.single_pass / length, 1);
  calibration.windows = spread_over(given, once);
  std::ranges::move(spread_over(sampled, once - calibration.windows.size()),
                    std::back_inserter(calibration.windows));
  return calibration;
}

}  // namespace

TextAmounts wanted_amounts(const CalibrationOptions& options, const Architecture& architecture) {
  const Effort& effort = options.effort;
  const bool is_built_in = std::ranges::none_of(options.texts, &Corpus::is_own);
  const std::uint64_t usual = effort.tokens_for(architecture);
  // An imatrix gains nothing from more text than is built in.
  const bool is_sampled = is_built_in && (options.with_factors || options.tokens > 0);
  if (effort.sequence_tokens == 0 || !options.with_factors || !obstacle_to_slicing(architecture).empty())
    return {options.tokens > 0 ? options.tokens : usual, 0, is_sampled};
  const std::uint64_t sequence =
      options.tokens > 0 ? options.tokens : std::max(effort.sequence_tokens, usual);
  return {std::min(usual, sequence), sequence, is_sampled};
}

std::uint64_t given_tokens(const CalibrationOptions& options) {
  constexpr std::uint64_t kBytesPerToken = 3;
  std::uint64_t bytes = 0;
  for (const Corpus& text : options.texts) bytes += text.bytes();
  return bytes / kBytesPerToken;
}

Calibration calibrate_model(const Reference& reference, const CalibrationOptions& options,
                            const ReferenceRequest& request, std::vector<std::string>& warnings) {
  const Runnable& model = reference.runnable;
  const Monitor& monitor = request.monitor;
  Calibration calibration = [&] {
    Engine engine(monitor, options.threads);
    engine.load(model, engine::Purpose::kVocabulary);
    return choose_windows(engine, reference, options, request, warnings);
  }();
  calibration.hessian_limit = hessian_limit(options);
  if (calibration.own_text) monitor.announce(Stage::kPlanning, describe(*calibration.own_text));
  Engine engine(monitor, options.threads, /*yields=*/true);
  calibration.folder =
      cache_path(kCalibrationCache) / make_key({model.identity, engine.build(), key_of(calibration.windows),
                                                options.dataset, options.with_factors ? "factors" : ""});
  const FileLock lock = lock_entry(calibration.folder, monitor);
  if (open_entry(calibration.imatrix()) && open_entry(calibration.peaks()) &&
      has_all_factors(calibration.folder))
    return calibration;
  const InputStatistics statistics =
      run_single_pass(engine, model, gguf_layout(reference.gguf.model), calibration, options, monitor);
  write_peaks(calibration, statistics.peaks);
  write_factor_index(calibration.folder, statistics.owners);
  write_entry(calibration.imatrix(),
              imatrix_bytes(statistics.sums, options.dataset, calibration.windows.size(),
                            calibration.windows.front().size()));
  return calibration;
}

}  // namespace weigh
