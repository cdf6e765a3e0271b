#include "run/calibrate/single_pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "base/cache/store.h"
#include "base/core/units.h"
#include "plan/fit/devices.h"
#include "read/decode/view_reader.h"
#include "run/calibrate/site_sums.h"
#include "run/runner/short_model.h"
#include "run/runner/walk.h"
#include "write/rounding/factors.h"

namespace weigh {
namespace {

// Short windows follow each other in one, so that tokens with little context do not count for too much.
std::vector<Window> joined(std::span<const Window> windows, std::uint64_t length) {
  std::vector<Window> runs;
  for (const Window& window : windows) {
    if (runs.empty() || runs.back().size() + window.size() > length) runs.emplace_back();
    runs.back().insert(runs.back().end(), window.begin(), window.end());
  }
  return runs;
}

class SinglePass {
 public:
  SinglePass(Engine& engine, const Runnable& model, const Layout& layout, const Calibration& calibration,
             const CalibrationOptions& options, const Monitor& monitor)
      : engine_(engine),
        architecture_(model.architecture),
        calibration_(calibration),
        options_(options),
        monitor_(monitor),
        windows_(joined(calibration.windows, window_length(architecture_, std::nullopt))),
        walk_(engine, model, windows_,
              {calibration.folder.filename(), engine::Purpose::kObserve, Stage::kCalibrating,
               std::ranges::max(windows_, {}, &Window::size).size()},
              monitor) {
    for (const OutputTensor& tensor : layout.tensors) {
      if (tensor.fixed_type || tensor.is_mtp) continue;
      weights_.push_back(tensor.name);
      is_stack_[tensor.name] = row_count(tensor.view.shape) > rows_per_matrix(tensor.view.shape);
    }
  }

  InputStatistics run() {
    InputStatistics all = earlier_sums();
    walk_.begin(0);
    while (!walk_.is_done()) {
      walk_.enter();
      InputStatistics own = observe_slice();
      write_sums(sums_path(walk_.step()), own);
      all.sums.merge(own.sums);
      all.peaks.merge(own.peaks);
      all.owners.merge(own.owners);
      monitor_.advance(Stage::kCalibrating, (walk_.step() + 1) * windows_.size(),
                       walk_.slices().size() * windows_.size());
      walk_.leave(static_cast<double>(walk_.step() + 1) / static_cast<double>(walk_.slices().size()));
    }
    return all;
  }

 private:
  std::filesystem::path sums_path(std::size_t step) const {
    return walk_.folder() / fmt::format("sums-{}", step);
  }

  // Empty, with the walk back at its start, unless all that its earlier steps made is still there.
  InputStatistics earlier_sums() {
    InputStatistics sums;
    for (std::size_t step = 0; step < walk_.step(); ++step) {
      if (read_sums(sums_path(step), calibration_.folder, sums)) continue;
      walk_.start_over();
      return {};
    }
    return sums;
  }

  bool has_factors(const InputSite& site) const {
    const bool is_routed = site.hessians > 1 && site.hessians == architecture_.experts;
    return options_.with_factors &&
           (!is_routed || fills_hessians(architecture_, tokens_in(windows_), site.width));
  }

  // Hessians that the memory does not hold wait for another pass.
  std::vector<std::vector<engine::Tap>> plan_passes(std::span<const InputSite> sites) const {
    const std::uint64_t limit = room_for_sums(engine_, calibration_);
    std::vector<std::vector<engine::Tap>> passes(1);
    std::uint64_t used = 0;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const InputSite& site = sites[i];
      const bool is_wanted =
          has_factors(site) && !open_entry(factor_path(calibration_.folder, site.weights.front()));
      const std::uint64_t bytes =
          site.batch_bytes + (is_wanted ? site.hessians * Triangle::bytes(site.width) : 0);
      if (used > 0 && used + bytes > limit) {
        passes.emplace_back();
        used = 0;
      }
      used += bytes;
      passes.back().push_back({i, is_wanted ? site.hessians : 0, site.hessians > 1 ? 1U : 0U, 0, 1});
    }
    return passes;
  }

  InputStatistics observe_slice() {
    const Survey survey = walk_.survey(weights_);
    InputStatistics statistics;
    std::size_t number = 0;
    for (const std::vector<engine::Tap>& taps : plan_passes(survey.sites)) {
      if (++number > most_passes_)
        monitor_.announce(Stage::kCalibrating, fmt::format("calibrating, pass {}", number));
      most_passes_ = std::max(most_passes_, number);
      engine_.pass({0, windows_.size(), 0, survey.blocks}, taps,
                   {walk_.entering(0), number == 1 && !walk_.is_last() ? walk_.leaving(0) : ""});
      for (std::size_t i = 0; i < taps.size(); ++i) {
        const InputSite& site = survey.sites[taps[i].site];
        const SiteSums sums(engine_, site, taps[i], i);
        for (const std::string& weight : site.weights) {
          statistics.sums[weight] = sums.squares(is_stack_.at(weight));
          statistics.peaks[weight] = sums.peak();
          if (has_factors(site)) statistics.owners[weight] = site.weights.front();
        }
        if (taps[i].hessians > 0) store_factors(site, sums);
      }
    }
    walk_.keep(0);
    return statistics;
  }

  void store_factors(const InputSite& site, const SiteSums& sums) const {
    EntryWriter file(factor_path(calibration_.folder, site.weights.front()));
    for (std::uint64_t matrix = 0; matrix < site.hessians; ++matrix) {
      throw_if_cancelled(monitor_.cancel);
      const Hessian hessian = sums.hessian(matrix);
      const Factor factor =
          hessian.factor(hessian.single_pass_damping(), site.weights.front() == kEmbeddingName);
      file.append(engine::bytes_of_all(std::span(factor.costs)));
      file.append(engine::bytes_of_all(std::span(factor.energies)));
      file.append(engine::bytes_of_all(std::span(factor.order)));
      file.append(engine::bytes_of_all(std::span(factor.panels)));
    }
    file.commit();
  }

  Engine& engine_;
  const Architecture& architecture_;
  const Calibration& calibration_;
  const CalibrationOptions& options_;
  const Monitor& monitor_;
  std::vector<Window> windows_;
  Walk walk_;
  std::vector<std::string> weights_;
  std::map<std::string, bool> is_stack_;
  std::size_t most_passes_ = 1;
};

}  // namespace

bool fills_hessians(const Architecture& architecture, std::uint64_t tokens, std::uint64_t width) {
  return tokens * architecture.experts_used / architecture.experts >= width / 2;
}

std::uint64_t hessian_limit(const CalibrationOptions& options) {
  return (options.memory_bytes > 0 ? options.memory_bytes : system_memory_bytes() / 4) / 2;
}

std::uint64_t room_for_sums(const Engine& engine, const Calibration& calibration) {
  // The rest of a GPU's memory is for the weights and the batch.
  return engine.free_gpu_bytes() > 0 ? engine.free_gpu_bytes() / 3 : calibration.hessian_limit;
}

InputStatistics run_single_pass(Engine& engine, const Runnable& model, const Layout& layout,
                                const Calibration& calibration, const CalibrationOptions& options,
                                const Monitor& monitor) {
  monitor.announce(Stage::kCalibrating,
                   fmt::format("calibrating on {} tokens", format_exact(tokens_in(calibration.windows))));
  return SinglePass(engine, model, layout, calibration, options, monitor).run();
}

}  // namespace weigh
