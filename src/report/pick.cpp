#include "report/pick.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "convert/write_folder.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "eval/effort.h"
#include "eval/engine.h"
#include "eval/store.h"
#include "fit/advice.h"
#include "fit/plan.h"
#include "fit/quants.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "io/stream.h"
#include "model/census.h"
#include "model/model.h"
#include "recipe/folder_layout.h"
#include "report/eval.h"
#include "report/fit.h"
#include "report/judge.h"
#include "report/output_names.h"
#include "report/pick_rungs.h"
#include "report/quantize.h"
#include "report/reference.h"
#include "report/sizing.h"
#include "report/source.h"
#include "report/tuning.h"
#include "report/weights_source.h"
#include "search/ladder.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// The same bytes keep their scores, whenever and wherever they are made.
std::string content_hash(const fs::path& path) {
  std::set<fs::path> files = {path};
  if (fs::is_directory(path)) files = {fs::directory_iterator(path), fs::directory_iterator()};
  Digest digest("SHA256");
  for (const fs::path& file : files) {
    if (fs::is_regular_file(file))
      stream_file(*open_local_file(file), 0,
                  [&](std::uint64_t /*offset*/, std::span<const std::byte> bytes) { digest.add(bytes); });
  }
  return digest.hex();
}

class Picker {
 public:
  explicit Picker(const PickRequest& request)
      : request_(request),
        judge_(request.measure, request.run, request.monitor),
        baseline_{open_weights(request.source)},
        setting_(resolve_setting(request.setting, model().architecture, warnings_)),
        names_file_(!request.output.empty() && fs::path(request.output).has_filename() &&
                    (!fs::is_directory(request.output) || is_written_by_weigh(request.output))),
        folder_(names_file_ ? fs::path(request.output).parent_path() : fs::path(request.output)),
        workshop_(folder_ / (base_name(*baseline_.source) + ".weigh-pick")) {}

  PickReport run() {
    const std::vector<Rung> rungs = fitting_rungs(model(), setting_, request_.targets);
    if (!rungs.empty()) {
      prepare(rungs);
      search(rungs);
    }
    PickReport report{judge_.finish(), setting_.device.name, weights_limit(model(), setting_)};
    if (report.chosen) {
      keep(report.candidates[*report.chosen].source, report);
    } else {
      report.reason =
          rungs.empty()
              ? fmt::format("Nothing fits: {} are left for the weights. `weigh fit` says what would help.",
                            format_bytes(report.limit_bytes))
              : explain_failure(report.candidates);
    }
    std::error_code ignored;
    fs::remove_all(workshop_, ignored);
    std::ranges::copy(warnings_, std::back_inserter(report.warnings));
    remove_repeats(report.warnings);
    return report;
  }

 private:
  const Model& model() const { return baseline_.source->model; }
  bool prefers_quality() const { return request_.preference == "quality"; }

  void prepare(std::span<const Rung> rungs) {
    const bool is_reduced = is_reduced_baseline(request_.measure.baseline);
    require_engine();
    require_room_to_run(*baseline_.source, is_reduced);
    if (names_file_) require_folder_apart_from(*baseline_.source, request_.output);
    if (names_file_) require_apart_from(*baseline_.source, request_.output);
    if (names_file_ && !request_.overwrite && is_present(request_.output))
      fail("{} exists. Add --force to replace it, or choose another name with -o.", request_.output);
    make_folder(workshop_);

    const std::uint64_t trials = prefers_quality() ? 1 : std::min<std::uint64_t>(rungs.size(), 4);
    const bool is_calibrated = request_.targets.empty() || request_.calibration.text;
    const std::uint64_t tokens = request_.measure.scoring.tokens;
    const double seconds =
        seconds_to_run(take_census(model()).parameters.active, (trials + 1) * tokens, request_.run.threads) +
        (is_calibrated ? seconds_to_tune(model(), request_.calibration.options(request_.run.threads),
                                         request_.targets.empty())
                       : 0);
    const std::uint64_t cached = reference_bytes(*baseline_.source, is_reduced) + 4000 * tokens +
                                 (is_calibrated ? calibration_bytes(model().architecture) : 0);
    request_.monitor.begin(
        fmt::format("{} candidates fit, from {} to {}. Trying about {} should take {} beside any download, "
                    "up to {} in the cache and {} here",
                    rungs.size(), format_bytes(rungs.front().bytes), format_bytes(rungs.back().bytes), trials,
                    format_duration(seconds), format_bytes(cached), format_bytes(2 * rungs.back().bytes)));
    judge_.set_baseline(baseline_, true);
  }

  QuantizeOutput make(const Rung& rung) {
    QuantizeRequest order{request_.source, {rung.target}, workshop_.string() + "/", true};
    order.run = request_.run;
    order.monitor = request_.monitor;
    order.states_cost = false;
    order.calibration = request_.calibration;
    order.calibration.baseline = request_.measure.baseline;
    if (request_.targets.empty()) order.calibration.text = order.calibration.text.value_or("");
    order.size.bits = rung.bits;
    // Folders are made from the original, which is then read more than once.
    order.keeps_source = setting_.workload.runtime != Runtime::kLlamaCpp;
    const std::string label = rung.bits ? bits_label(*rung.bits) : rung.target;
    if (order.keeps_source)
      order.output += fmt::format("{}-{}{}", base_name(*baseline_.source), rung.bits ? "mlx-" : "", label);
    request_.monitor.begin("making " + label);
    QuantizeReport report = quantize(order);
    std::ranges::copy(report.warnings, std::back_inserter(warnings_));
    return std::move(report.outputs.front());
  }

  void search(std::span<const Rung> rungs) {
    std::vector<double> bits(rungs.size());
    std::ranges::transform(rungs, bits.begin(), &Rung::bits_per_weight);
    std::vector<Trial> trials;
    for (std::optional<std::size_t> next = prefers_quality() ? rungs.size() - 1 : next_rung(bits, trials);
         next; next = prefers_quality() ? std::nullopt : next_rung(bits, trials)) {
      const QuantizeOutput output = make(rungs[*next]);
      const fs::path path = output.path();
      Candidate& candidate = judge_.measure({open_weights({path}), "", output.target, content_hash(path)});
      if (!candidate.error.empty()) fail("{} The same command resumes the search.", candidate.error);
      candidate.source =
          names_file_ ? request_.output + "#" + output.target : (folder_ / path.filename()).string();
      request_.monitor.begin(
          fmt::format("{} {}", output.target,
                      candidate.passes() ? "passes" : "fails: " + candidate.assessment.failures.front()));
      trials.push_back({*next, candidate.passes(), candidate.assessment.strain});
      // Each one that passes is lighter than those before it.
      const fs::path loser = candidate.passes() ? std::exchange(best_, path) : path;
      if (!loser.empty() && loser != best_) fs::remove_all(loser);
    }
  }

  void keep(std::string& path, PickReport& report) {
    path = names_file_ ? request_.output : (folder_ / best_.filename()).string();
    const bool may_replace = request_.overwrite && (!fs::is_directory(path) || is_written_by_weigh(path));
    // The name is known only now, and the search must not be lost over it.
    const auto is_taken = [&] {
      return !may_replace && is_present(path) && content_hash(path) != content_hash(best_);
    };
    const std::string wanted = path;
    const std::string_view ending = fs::is_directory(best_) || !wanted.ends_with(".gguf") ? "" : ".gguf";
    for (int number = 2; is_taken(); ++number)
      path = fmt::format("{}-{}{}", wanted.substr(0, wanted.size() - ending.size()), number, ending);
    if (path != wanted)
      warnings_.push_back(fmt::format("{} exists, so the chosen quant is {}.", wanted, path));
    if (fs::is_directory(path) && may_replace) fs::remove_all(path);
    if (!fs::is_directory(path)) fs::rename(best_, path);
    const Source chosen = open_source({path});
    report.command = serve_command(
        path, plan_option(stored_weights(chosen.model), chosen.model.architecture, setting_), setting_);
  }

  static std::string explain_failure(std::span<const Candidate> candidates) {
    const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::bytes);
    return fmt::format(
        "None passes. The nearest is {}, the largest that was tried and fits: {}. Allow more memory, a "
        "shorter context, more --effort or looser thresholds.",
        best.label, join(best.assessment.failures, "; "));
  }

  const PickRequest& request_;
  std::vector<std::string> warnings_;
  Judge judge_;
  Subject baseline_;
  Setting setting_;
  bool names_file_;
  fs::path folder_;
  fs::path workshop_;  // beside the output, so that the winner is only renamed
  fs::path best_;
};

}  // namespace

PickReport pick(const PickRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  if (request.preference != "size" && request.preference != "quality")
    fail_usage("there is no preference '{}'. Choose size or quality.", request.preference);
  find_effort(request.calibration.effort);
  PickReport report = Picker(request).run();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace weigh
