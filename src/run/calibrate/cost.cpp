#include "run/calibrate/cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/cache/bound.h"
#include "base/cache/kinds.h"
#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/units.h"
#include "plan/fit/devices.h"
#include "read/decode/view_reader.h"
#include "read/hub/settings.h"
#include "read/model/census.h"
#include "read/source/fingerprint.h"
#include "run/calibrate/sampled_text.h"
#include "run/calibrate/single_pass.h"
#include "run/calibrate/speeds.h"
#include "run/calibrate/tuning.h"
#include "run/runner/reference.h"
#include "run/runner/slicing.h"
#include "run/runner/texts.h"
#include "write/convert/source_check.h"

namespace weigh {
namespace {

// A shorter job is not worth timing the machine for.
constexpr double kShortJobSeconds = 15;
constexpr double kUsualJobSeconds = 1800;
// Of a token that is written, in tokens that are read.
constexpr double kSamplingCost = 2;
// Of converting the model for the engine, or copying its slices.
constexpr double kCopiedBytesPerSecond = 1e9;
// Both programs with their libraries, the tokenizer, and a conversion's buffers.
constexpr std::uint64_t kBaseMemoryBytes = 300 * kMiB;

double real(std::uint64_t count) { return static_cast<double>(count); }

// Sums over a model's matrices. Products count multiplications with their additions.
struct Tally {
  double active_weights = 0;  // in the layers, for one token
  double values = 0;
  double hessian_products = 0;  // for one token
  double cross_products = 0;    // likewise
  double factor_products = 0;
  double feedback_products = 0;
  // A sequence also gives a Hessian to each of the experts that share their inputs.
  double routed_products = 0;  // for one token
  double routed_factor_products = 0;
  std::uint64_t routed_bytes = 0;  // of one site
  std::uint64_t factor_bytes = 0;
  std::uint64_t largest_factor_bytes = 0;
  std::uint64_t largest_matrix = 0;  // in the layers
  std::map<std::int32_t, std::uint64_t> factor_bytes_by_layer;
};

Tally tally_of(const Layout& layout, const Architecture& architecture, std::uint64_t tokens) {
  Tally tally;
  for (const OutputTensor& tensor : layout.tensors) {
    if (tensor.fixed_type) continue;
    const Shape& shape = tensor.view.shape;
    const std::uint64_t width = row_length(shape);
    const std::uint64_t matrices = row_count(shape) / std::max<std::uint64_t>(rows_per_matrix(shape), 1);
    const bool is_routed = matrices > 1 && matrices == architecture.experts;
    const double used = real(is_routed ? architecture.experts_used : matrices);
    const double values = real(element_count(shape));
    tally.values += values;
    if (tensor.layer != kNoLayer) {
      tally.active_weights += values / real(matrices) * used;
      tally.largest_matrix =
          std::max(tally.largest_matrix, element_count(shape) / (is_routed ? matrices : 1));
    }
    const bool is_shared = is_routed && tensor.category != TensorCategory::kDown;
    if (is_routed && !is_shared && !fills_hessians(architecture, tokens, width)) continue;
    const std::uint64_t factors = is_shared ? 1 : matrices;
    // Ordering a Hessian's entries costs about as much as a thousand products for each.
    const double factoring = real(factors * width * width) * (real(width) / 6 + 500);
    // Descent multiplies the factor out again.
    tally.feedback_products += kRoundingProducts * values * real(width) + factoring;
    // These take the inputs of the queries or of the up projection.
    if (tensor.category == TensorCategory::kKey || tensor.category == TensorCategory::kValue ||
        tensor.category == TensorCategory::kGate)
      continue;
    tally.hessian_products += real(width * width) / 2 * (is_shared ? 1 : used);
    tally.cross_products += real(width * (matrices > 1 ? width : std::min(width, rows_per_matrix(shape)))) *
                            (is_shared ? 1 : used);
    tally.factor_products += factoring;
    if (is_shared) {
      tally.routed_products += real(width * width) / 2 * used;
      tally.routed_factor_products += real(matrices) * factoring;
      tally.routed_bytes = matrices * Triangle::bytes(width);
    }
    tally.factor_bytes += factors * Factor::stored_size(width);
    tally.factor_bytes_by_layer[tensor.layer] += factors * Factor::stored_size(width);
    tally.largest_factor_bytes = std::max(tally.largest_factor_bytes, Factor::stored_size(width));
  }
  return tally;
}

// As far as the text goes.
TextAmounts amounts_of(const Source& source, const RunningJob& job) {
  if (!job.calibration) return {};
  TextAmounts amounts = wanted_amounts(*job.calibration, source.model.architecture);
  const std::uint64_t given = given_tokens(*job.calibration);
  if (amounts.is_sampled && amounts.most() > given && !plan_writing(source).target.empty()) return amounts;
  return {std::min(amounts.single_pass, given), std::min(amounts.sequence, given)};
}

class Estimate {
 public:
  Estimate(const Source& source, const RunningJob& job)
      : job_(job),
        model_(source.model),
        architecture_(source.model.architecture),
        amounts_(amounts_of(source, job)),
        writer_bytes_(amounts_.is_sampled ? plan_writing(source).bytes : 0),
        tokens_(amounts_.single_pass),
        tally_(tally_of(gguf_layout(source.model), architecture_, tokens_)),
        model_bytes_(reference_bytes(source, job.is_reduced)),
        is_converted_(!runs_in_place(source, job.is_reduced)),
        is_streamed_(source.is_streamed),
        head_(architecture_.vocabulary * architecture_.hidden) {}

  double rough_seconds() const {
    // The sums of a pass cost about half as much as the model, and those of a sequence as much.
    const std::uint64_t tokens = scored_tokens() + tokens_ * 3 / 2 + 2 * sampled_tokens() +
                                 (sequenced() > 0 ? (turns() + 3 * sequenced()) * amounts_.sequence : 0) +
                                 (job_.searches > 0 ? probing_cost(effort(), architecture_) : 0);
    return seconds_to_run(take_census(model_).parameters.active, tokens, job_.threads);
  }

  double seconds(const Speeds& speeds) const {
    const double copying = real(model_bytes_) / kCopiedBytesPerSecond;
    const double rounding =
        tally_.values * speeds.rounding + (with_factors() ? tally_.feedback_products * speeds.product : 0);
    // Half of a scored window is only context, and never reaches the head.
    double sum = (is_converted_ ? copying : 0) + real(job_.outputs) * rounding +
                 real(scored_tokens()) * (tally_.active_weights + real(head_) / 2) * speeds.run(kUsualWindow);
    if (!job_.calibration) return sum;
    sum += copying + real(tokens_) * tally_.active_weights * speeds.observed;
    if (with_factors())
      sum +=
          real(tokens_) * tally_.hessian_products * speeds.observed + tally_.factor_products * speeds.product;
    sum += real(sampled_tokens()) * (tally_.active_weights + real(head_)) * kSamplingCost *
           speeds.run(kUsualWindow);
    // The 16-bit states go through each block once, and those of an output also through its last matrix
    // again. A second descent takes two thirds as long as a usual rounding.
    if (sequenced() > 0)
      sum += real(amounts_.sequence) * speeds.observed *
                 ((real(turns()) + 1.4 * real(sequenced())) * tally_.active_weights +
                  real(sequenced()) *
                      (tally_.hessian_products + tally_.cross_products + tally_.routed_products)) +
             real(turns()) * copying + real(sequenced()) * rounding * 2 / 3 +
             real(sequenced()) *
                 (2 * (tally_.factor_products + tally_.routed_factor_products) +
                  tally_.feedback_products / kRoundingProducts) *
                 speeds.product;
    if (job_.searches == 0) return sum;
    const auto running = [&](double through_layers, double through_head, std::uint64_t tokens) {
      return real(tokens) * speeds.run(tokens) *
             (through_layers * tally_.active_weights + through_head * real(head_));
    };
    // A band's probe starts at the band, and is rounded without descent.
    sum += copying + rounding / 3 +
           running(real(kKindsOfMatrix * (bands() + 1)) / 2 + 2, real(kKindsOfMatrix * bands() + 2),
                   probed_tokens(effort().probe_windows)) +
           running(kKindsOfMatrix + 1, kKindsOfMatrix + 1, effort().local_tokens());
    // The two mixes of a contest share about half of their tensors, and the output takes the winner's.
    return sum + real(job_.searches) * (copying + (job_.outputs > 0 ? 0.5 : 1.5) * rounding +
                                        running(3, 3, probed_tokens(effort().contest_windows())));
  }

  std::uint64_t memory_bytes() const {
    const std::uint64_t layers = deepest_slice(architecture_);
    // On a CPU, BLAS takes a matrix as floats.
    const std::uint64_t slice = kBaseMemoryBytes + slice_bytes(architecture_, model_bytes_) +
                                kUsualWindow * 16 * (architecture_.feed_forward + architecture_.hidden);
    std::uint64_t most = slice + 4 * tally_.largest_matrix;
    if (with_factors()) {
      std::uint64_t widest = 0;
      for (const auto& [layer, bytes] : tally_.factor_bytes_by_layer) widest = std::max(widest, bytes);
      most += std::min(layers * widest, hessian_limit(*job_.calibration)) + 2 * tally_.largest_factor_bytes;
    }
    if (sequenced() > 0)
      most = std::max(most, slice + 24 * tally_.largest_matrix + 6 * tally_.largest_factor_bytes +
                                std::min(tally_.routed_bytes, hessian_limit(job_.calibration.value())));
    if (amounts_.is_sampled) most = std::max(most, kBaseMemoryBytes + writer_bytes_ + kWritingCacheBytes);
    if (job_.searches > 0 || job_.scored_tokens > 0) {
      // A small model or quant is scored whole.
      const std::uint64_t whole = job_.scored_tokens > 0 ? std::min(model_bytes_, kGiB) : 0;
      most =
          std::max(most, slice + std::max(whole, 2 * head_) + 4 * std::max(head_, tally_.largest_matrix) +
                             3 * tally_.largest_factor_bytes + 4 * kUsualWindow * architecture_.vocabulary);
    }
    return most;
  }

  std::uint64_t cache_bytes() const {
    const std::uint64_t probed =
        job_.searches > 0 ? (kKindsOfMatrix * bands() + 2) * probed_tokens(effort().probe_windows) : 0;
    // A walk holds the states that enter a slice and those that leave it.
    const std::uint64_t states = 8 * architecture_.hidden *
                                 std::max({tokens_, (1 + sequenced() / turns()) * amounts_.sequence * 3 / 2,
                                           probed, job_.scored_tokens});
    const std::uint64_t walking = slice_bytes(architecture_, model_bytes_) + 2 * head_ + states;
    const std::uint64_t copy =
        is_streamed_ ? slice_bytes(architecture_, model_bytes_) + 4 * head_ : model_bytes_;
    return (is_converted_ ? copy : 0) + sequenced() * static_cast<std::uint64_t>(tally_.values) +
           writer_bytes_ + (obstacle_to_slicing(architecture_).empty() ? walking : 0) +
           (with_factors() ? tally_.factor_bytes : 0) + 4000 * job_.scored_tokens;
  }

  std::uint64_t readings() const {
    if (!is_streamed_) return 0;
    // A search has a walk of its own, and its samples come in whole blocks.
    const std::uint64_t walks = (job_.calibration ? 1 : 0) + (job_.searches > 0 ? 1 + 2 * job_.searches : 0) +
                                (job_.scored_tokens > 0 ? 1 : 0) +
                                (sequenced() > 0 ? turns() + sequenced() : 0);
    return (has_hashes(model_) ? 1 : 0) + walks + std::min(job_.outputs, turns());
  }

 private:
  static constexpr std::uint64_t kKindsOfMatrix = 7;

  std::uint64_t scored_tokens() const { return job_.scored_models * job_.scored_tokens; }
  bool with_factors() const { return job_.calibration && job_.calibration->with_factors; }
  Effort effort() const { return job_.calibration ? job_.calibration->effort : Effort(); }
  std::uint64_t sequenced() const { return amounts_.sequence > 0 ? job_.outputs : 0; }
  // Outputs share a reading and the 16-bit stream, unless each has a search of its own.
  std::uint64_t turns() const {
    return std::max<std::uint64_t>(job_.are_outputs_in_turn ? job_.outputs : job_.searches, 1);
  }
  std::uint64_t sampled_tokens() const {
    return amounts_.is_sampled ? amounts_.most() - given_tokens(job_.calibration.value()) : 0;
  }
  std::uint64_t bands() const { return std::min<std::uint64_t>(effort().bands, architecture_.layers.size()); }
  std::uint64_t windows() const {
    return std::max<std::uint64_t>(tokens_ / std::max<std::uint64_t>(effort().window, 1), 1);
  }
  std::uint64_t probed_tokens(std::uint64_t wanted) const {
    return std::min(wanted, windows()) * effort().probe_tokens;
  }

  const RunningJob& job_;
  const Model& model_;
  const Architecture& architecture_;
  TextAmounts amounts_;
  std::uint64_t writer_bytes_;
  std::uint64_t tokens_;  // of the single pass
  Tally tally_;
  std::uint64_t model_bytes_;
  bool is_converted_;
  bool is_streamed_;
  std::uint64_t head_;  // its values
};

class Planner {
 public:
  Planner(Source& source, RunningJob& job, const Monitor& monitor)
      : source_(source), job_(job), monitor_(monitor) {}

  // Its time is left out if the cache has no room for it.
  Cost cost() {
    source_.is_streamed = false;
    source_.is_streamed = !job_.answers_checks && obstacle_to_slicing(source_.model.architecture).empty() &&
                          !runs_in_place(source_, job_.is_reduced) &&
                          Estimate(source_, job_).cache_bytes() > cache_room();
    const Estimate estimate(source_, job_);
    Cost cost{estimate.rough_seconds(), estimate.memory_bytes(), estimate.cache_bytes(), estimate.readings()};
    if (cost.seconds <= kShortJobSeconds || cost.cache_bytes > cache_room()) return cost;
    if (!speeds_)
      speeds_ = measure_speeds(source_.model.architecture, reference_type(source_, job_.is_reduced),
                               job_.calibration.has_value(), job_.threads, monitor_);
    cost.seconds = estimate.seconds(*speeds_);
    return cost;
  }

  // The choice is kept, so that the same command goes on with the same effort however busy the machine is.
  std::string choose_effort(CalibrationOptions& options) {
    const std::filesystem::path path =
        cache_path(kResultCache) /
        make_key({"effort", identity_of(source_), options.dataset,
                  fmt::format("{} {} {} {} {} {}", given_tokens(options), options.tokens, job_.searches,
                              job_.outputs, job_.threads, detect_device().name)});
    const std::optional<std::string> earlier = read_entry(path);
    const std::span<const Effort> all = efforts();
    std::string next;
    for (auto effort = all.rbegin(); effort != all.rend(); ++effort) {
      options.effort = *effort;
      const Cost own = cost();
      const bool has_room = own.cache_bytes <= cache_room() && own.memory_bytes <= system_memory_bytes();
      if (earlier ? *earlier == effort->name : has_room && own.seconds <= kUsualJobSeconds) break;
      if (effort + 1 != all.rend())
        next = has_room
                   ? fmt::format(". --effort {} gives a better quant in about {}", effort->name,
                                 format_duration(own.seconds))
                   : fmt::format(". --effort {} gives a better quant, with {} of memory and {} in the cache",
                                 effort->name, format_binary_bytes(own.memory_bytes),
                                 format_bytes(own.cache_bytes));
    }
    if (!earlier) write_entry(path, options.effort.name);
    return fmt::format("taking --effort {}{}", options.effort.name, next);
  }

 private:
  Source& source_;
  RunningJob& job_;
  const Monitor& monitor_;
  std::optional<Speeds> speeds_;
};

}  // namespace

Cost estimate_cost(Source& source, RunningJob& job, const Monitor& monitor) {
  Planner planner(source, job, monitor);
  const std::string choice =
      job.calibration && job.calibration->is_effort_open ? planner.choose_effort(*job.calibration) : "";
  Cost cost = planner.cost();
  cost.effort_choice = choice;
  if (const std::uint64_t room = cache_room(); cost.cache_bytes > room)
    fail(
        "this job needs {} in {}, and that disk has room for {}. Set WEIGH_CACHE to a folder on a larger "
        "one.",
        format_bytes(cost.cache_bytes), weigh_cache_folder(), format_bytes(room));
  return cost;
}

void announce_cost(const std::string& subject, const Cost& cost, const Monitor& monitor) {
  if (!cost.effort_choice.empty()) monitor.announce(Stage::kPlanning, cost.effort_choice);
  monitor.announce(
      Stage::kPlanning,
      fmt::format("{} takes about {} beside any download, {} of memory and {} in the cache, unless "
                  "it is there already",
                  subject, format_duration(cost.seconds), format_binary_bytes(cost.memory_bytes),
                  format_bytes(cost.cache_bytes)));
  if (cost.readings > 0)
    monitor.announce(
        Stage::kPlanning,
        fmt::format("the cache has no room for the whole model, so it is read about {} times, a slice "
                    "at a time. Set WEIGH_CACHE to a larger disk to read it once",
                    cost.readings));
  if (const std::uint64_t free = free_memory_bytes(); cost.memory_bytes > free)
    monitor.announce(Stage::kPlanning,
                     fmt::format("only {} of memory are free. Close other programs, or lower "
                                 "--calibration-memory",
                                 format_binary_bytes(free)));
  if (const std::uint64_t free = free_cache_bytes(); cost.cache_bytes > free)
    monitor.announce(
        Stage::kPlanning,
        fmt::format("only {} of that disk are free. `weigh cache --clear` makes room", format_bytes(free)));
}

}  // namespace weigh
