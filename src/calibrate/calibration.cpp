#include "calibrate/calibration.h"

#include <fmt/format.h>
#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cache/store.h"
#include "codecs/arithmetic.h"
#include "core/error.h"
#include "core/monitor.h"
#include "core/units.h"
#include "decode/view_reader.h"
#include "fit/devices.h"
#include "formats/imatrix.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "model/architecture.h"
#include "recipe/layout.h"
#include "rounding/covariance.h"
#include "rounding/factors.h"
#include "runner/engine.h"
#include "runner/texts.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Sums the inputs up. Covariances that the memory does not hold wait for another pass over the text.
class Collector {
 public:
  Collector(const Calibration& calibration, const Architecture& architecture,
            const CalibrationOptions& options)
      : folder_(calibration.folder),
        architecture_(architecture),
        tokens_(calibration.tokens()),
        with_factors_(options.with_factors),
        // Factoring takes as much again.
        memory_bytes_((options.memory_bytes > 0 ? options.memory_bytes : system_memory_bytes() / 4) / 2) {}

  void add(const WeightInputs& inputs) {
    if (is_first_pass_) add_squares(inputs);
    if (!inputs.is_repeated) first_user_ = inputs.name;
    if (!with_factors_) return;
    if (!decided_.contains(inputs.name)) decide(inputs);
    if (const auto found = covariances_.find(inputs.name); found != covariances_.end())
      add_products(inputs, found->second);
  }

  // Returns the weights that the next pass must observe.
  std::vector<std::string> finish_pass(const Monitor& monitor) {
    tbb::parallel_for_each(covariances_, [&](const auto& entry) {
      EntryWriter file(factor_path(folder_, entry.first));
      for (const Covariance& covariance : entry.second) {
        throw_if_cancelled(monitor.cancel);
        const Factor factor = covariance.factor(entry.first == "token_embd.weight");
        file.append(engine::bytes_of_all(std::span(factor.costs)));
        file.append(engine::bytes_of_all(std::span(factor.energies)));
        file.append(engine::bytes_of_all(std::span(factor.order)));
        file.append(engine::bytes_of_all(std::span(factor.panels)));
      }
      file.commit();
    });
    covariances_.clear();
    decided_.clear();
    used_bytes_ = 0;
    is_first_pass_ = false;
    return std::exchange(waiting_, {});
  }

  const std::map<std::string, InputSums>& sums() const { return sums_; }

 private:
  void add_squares(const WeightInputs& inputs) {
    InputSums& sums = sums_[inputs.name];
    sums.squares.resize(inputs.matrices * inputs.width);
    sums.counts.resize(inputs.matrices);
    const std::size_t uses = inputs.targets.size() * inputs.width / inputs.rows.size();
    for (std::size_t i = 0; i < inputs.targets.size(); ++i) {
      sums.counts.at(inputs.targets[i]) += 1;
      add_squares_to(std::span(inputs.rows).subspan(i / uses * inputs.width, inputs.width),
                     std::span(sums.squares).subspan(inputs.targets[i] * inputs.width, inputs.width));
    }
    if (!std::isfinite(std::accumulate(sums.squares.begin(), sums.squares.end(), 0.0)))
      fail("the inputs of {} hold NaN or infinity. Check the model with `weigh check --data`.", inputs.name);
  }

  void decide(const WeightInputs& inputs) {
    decided_.insert(inputs.name);
    const fs::path path = factor_path(folder_, inputs.name);
    if (is_present(path)) return;
    // Experts that share their inputs share one covariance. Others need enough tokens each.
    const bool is_shared = inputs.targets.size() * inputs.width > inputs.rows.size();
    const std::uint64_t count = is_shared ? 1 : inputs.matrices;
    const bool is_routed = count > 1 && count == architecture_.experts;
    if (is_routed && tokens_ * architecture_.experts_used / count < inputs.width / 2) return;
    if (inputs.is_repeated) {
      std::error_code ignored;  // the link is there from a run that was stopped
      return fs::create_symlink(factor_path({}, first_user_), path, ignored);
    }
    const std::uint64_t bytes = count * inputs.width * inputs.width * sizeof(float);
    if (used_bytes_ > 0 && used_bytes_ + bytes > memory_bytes_) return waiting_.push_back(inputs.name);
    used_bytes_ += bytes;
    for (std::uint64_t i = 0; i < count; ++i) covariances_[inputs.name].emplace_back(inputs.width);
  }

  static void add_products(const WeightInputs& inputs, std::vector<Covariance>& covariances) {
    if (covariances.size() == 1) return covariances.front().add(inputs.rows);
    std::vector<std::vector<float>> routed(covariances.size());
    for (std::size_t row = 0; row < inputs.targets.size(); ++row) {
      std::vector<float>& rows = routed.at(inputs.targets[row]);
      rows.insert(rows.end(), &inputs.rows[row * inputs.width],
                  &inputs.rows[row * inputs.width] + inputs.width);
    }
    for (std::size_t i = 0; i < routed.size(); ++i) covariances[i].add(routed[i]);
  }

  fs::path folder_;
  const Architecture& architecture_;
  std::uint64_t tokens_;
  bool with_factors_;
  std::uint64_t memory_bytes_;
  std::uint64_t used_bytes_ = 0;
  bool is_first_pass_ = true;
  std::string first_user_;  // of the latest rows
  std::set<std::string> decided_;
  std::vector<std::string> waiting_;
  std::map<std::string, InputSums> sums_;
  std::map<std::string, std::vector<Covariance>> covariances_;
};

// Without its folder.
Calibration choose_windows(Engine& engine, const Runnable& model, const CalibrationOptions& options,
                           std::vector<std::string>& warnings) {
  const std::uint64_t length =
      std::min(options.effort.window, window_length(model.architecture, std::nullopt));
  std::vector<Window> windows;
  std::optional<TextUse> own_text;
  for (const Corpus& text : options.texts) {
    Slice slice = cut_into_windows(engine, text, length,
                                   text.is_own ? options.effort.tokens / length : UINT64_MAX, warnings);
    std::ranges::move(slice.windows, std::back_inserter(windows));
    if (text.is_own) own_text = slice.use;
  }
  if (own_text && own_text->tokens < options.effort.tokens / 8)
    warnings.push_back(
        fmt::format("{} fills only {} of the {} tokens that this effort calibrates on. A longer text gives a "
                    "better quant.",
                    own_text->name, format_exact(own_text->tokens), format_exact(options.effort.tokens)));
  return {{}, spread_over(windows, options.effort.tokens / length), own_text};
}

bool remove_broken_factors(const Calibration& calibration, const Layout& layout) {
  bool has_removed = false;
  for (const OutputTensor& tensor : layout.tensors) {
    const fs::path path = factor_path(calibration.folder, tensor.name);
    const std::uint64_t one = Factor::stored_size(row_length(tensor.view.shape));
    if (!is_present(path) || has_size(path, one) ||
        has_size(path, one * (row_count(tensor.view.shape) / rows_per_matrix(tensor.view.shape))))
      continue;
    has_removed = fs::remove(path) || has_removed;
  }
  return has_removed;
}

bool has_imatrix(const Calibration& calibration) {
  try {
    const SourcePtr file = open_local_file(calibration.imatrix());
    return file && !read_imatrix(file).entries.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::uint64_t Calibration::tokens() const {
  std::uint64_t sum = 0;
  for (const Window& window : windows) sum += window.size();
  return sum;
}

std::uint64_t calibration_cost(const CalibrationOptions& options) {
  constexpr std::uint64_t kBytesPerToken = 3;
  std::uint64_t bytes = 0;
  for (const Corpus& text : options.texts) bytes += text.is_own ? text.bytes() : text.text.size();
  // The covariances cost half as much as the model.
  return std::min(options.effort.tokens, bytes / kBytesPerToken) * 3 / 2;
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
  const bool had_broken_factors = remove_broken_factors(calibration, layout);
  if (!had_broken_factors && has_imatrix(calibration)) return calibration;
  fs::remove(calibration.imatrix());

  make_folder(calibration.folder);
  engine.load(model, engine::Purpose::kObserve,
              std::ranges::max(calibration.windows, {}, &Window::size).size());
  std::vector<std::string> weights;
  for (const OutputTensor& tensor : layout.tensors) {
    if (!tensor.fixed_type) weights.push_back(tensor.name);
  }
  Collector collector(calibration, model.architecture, options);
  for (int pass = 1; !weights.empty(); ++pass) {
    monitor.announce(Stage::kCalibrating,
                     fmt::format("calibrating on {} tokens{}", format_exact(calibration.tokens()),
                                 pass > 1 ? fmt::format(", pass {}", pass) : ""));
    engine.observe(weights);
    for (std::size_t i = 0; i < calibration.windows.size(); ++i) {
      engine.run(calibration.windows[i], 0, {}, [&](const WeightInputs& inputs) { collector.add(inputs); });
      monitor.advance(Stage::kCalibrating, i + 1, calibration.windows.size());
    }
    weights = collector.finish_pass(monitor);
  }
  write_entry(calibration.imatrix(),
              imatrix_bytes(collector.sums(), options.dataset, calibration.windows.size(),
                            calibration.windows.front().size()));
  return calibration;
}

}  // namespace weigh
