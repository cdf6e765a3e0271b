#include "run/calibrate/cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/cache/bound.h"
#include "base/cache/kinds.h"
#include "base/core/error.h"
#include "base/core/units.h"
#include "plan/fit/devices.h"
#include "read/decode/view_reader.h"
#include "read/hub/settings.h"
#include "read/model/census.h"
#include "run/calibrate/collector.h"
#include "run/calibrate/corrections.h"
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
// Of converting the model for the engine, or copying its slices.
constexpr double kCopiedBytesPerSecond = 1e9;
// Both programs with their libraries, the tokenizer, and a conversion's buffers.
constexpr std::uint64_t kBaseMemoryBytes = 300 * kMiB;

double real(std::uint64_t count) { return static_cast<double>(count); }

// Sums over a model's matrices. Products count multiplications with their additions.
struct Tally {
  double active_weights = 0;  // in the layers, for one token
  double values = 0;
  double covariance_products = 0;  // for one token
  double factor_products = 0;
  double feedback_products = 0;
  std::uint64_t factor_bytes = 0;
  std::uint64_t largest_factor_bytes = 0;
  std::uint64_t corrected_values = 0;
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
    if (tensor.category == TensorCategory::kDown && matrices == 1)
      tally.corrected_values += element_count(shape);
    const bool is_shared = is_routed && tensor.category != TensorCategory::kDown;
    if (is_routed && !is_shared && !fills_covariances(architecture, tokens, width)) continue;
    const std::uint64_t factors = is_shared ? 1 : matrices;
    // Ordering a covariance's entries costs about as much as a thousand products for each.
    const double factoring = real(factors * width * width) * (real(width) / 6 + 500);
    // Descent multiplies the factor out again.
    tally.feedback_products += kRoundingProducts * values * real(width) + factoring;
    // These take the inputs of the queries or of the up projection.
    if (tensor.category == TensorCategory::kKey || tensor.category == TensorCategory::kValue ||
        tensor.category == TensorCategory::kGate)
      continue;
    tally.covariance_products += real(width * width) / 2 * (is_shared ? 1 : used);
    tally.factor_products += factoring;
    tally.factor_bytes += factors * Factor::stored_size(width);
    tally.factor_bytes_by_layer[tensor.layer] += factors * Factor::stored_size(width);
    tally.largest_factor_bytes = std::max(tally.largest_factor_bytes, Factor::stored_size(width));
  }
  return tally;
}

class Estimate {
 public:
  Estimate(const Source& source, const RunningJob& job)
      : job_(job),
        model_(source.model),
        architecture_(source.model.architecture),
        tokens_(job.calibration ? calibration_tokens(*job.calibration, architecture_) : 0),
        tally_(tally_of(gguf_layout(source.model), architecture_, tokens_)),
        model_bytes_(reference_bytes(source, job.is_reduced)),
        is_converted_(!runs_in_place(source, job.is_reduced)),
        is_streamed_(source.is_streamed),
        head_(architecture_.vocabulary * architecture_.hidden) {}

  double rough_seconds() const {
    return seconds_to_run(take_census(model_).parameters.active, scored_tokens(), job_.threads) +
           (job_.calibration ? seconds_to_tune(model_, *job_.calibration, job_.searches > 0) : 0);
  }

  double seconds(const Speeds& speeds) const {
    const double copying = real(model_bytes_) / kCopiedBytesPerSecond;
    const double rounding =
        tally_.values * speeds.rounding + (with_factors() ? tally_.feedback_products * speeds.product : 0);
    // Half of a scored window is only context, and never reaches the head.
    double sum = (is_converted_ ? copying : 0) + real(job_.outputs) * rounding +
                 real(scored_tokens()) * (tally_.active_weights + real(head_) / 2) * speeds.run(kUsualWindow);
    if (!job_.calibration) return sum;
    sum += copying + real(tokens_) * tally_.active_weights * speeds.run(kUsualWindow);
    if (with_factors())
      sum += (real(tokens_) * tally_.covariance_products + tally_.factor_products) * speeds.product;
    // The 16-bit states go through each slice once, and those of an output twice, with a regression between.
    sum += real(std::min<std::uint64_t>(corrected(), 1) + 2 * corrected()) * real(tokens_) *
               tally_.active_weights * speeds.run(kUsualWindow) +
           real(corrected()) * (rounding + real(tally_.corrected_values) *
                                               real(tokens_ + widest_input(architecture_)) * speeds.product);
    if (job_.searches == 0) return sum;
    const auto running = [&](double through_layers, double through_head, std::uint64_t excerpts) {
      const std::uint64_t tokens = std::min(excerpts, windows()) * kProbeTokens;
      return real(tokens) * speeds.run(tokens) *
             (through_layers * tally_.active_weights + through_head * real(head_));
    };
    // A band's probe starts at the band, and is rounded without descent.
    sum += copying + rounding / 3 +
           running(real(kKindsOfMatrix * (bands() + 1)) / 2 + 2, real(kKindsOfMatrix * bands() + 2),
                   effort().probe_windows) +
           running(kKindsOfMatrix + 1, kKindsOfMatrix + 1, effort().local_tokens() / kProbeTokens);
    // The two mixes of a contest share about half of their tensors, and the output takes the winner's.
    return sum + real(job_.searches) * (copying + (job_.outputs > 0 ? 0.5 : 1.5) * rounding +
                                        running(3, 3, effort().contest_windows()));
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
      most +=
          std::min(layers * widest, covariance_limit(*job_.calibration)) + 2 * tally_.largest_factor_bytes;
    }
    if (corrected() > 0)
      most = std::max(most, slice + 12 * tally_.largest_matrix + 3 * tally_.largest_factor_bytes);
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
        job_.searches > 0 ? (kKindsOfMatrix * bands() + 2) * probe_windows() * kProbeTokens : 0;
    // A walk holds the states that enter a slice and those that leave it.
    const std::uint64_t states =
        8 * architecture_.hidden * std::max({(1 + corrected()) * tokens_, probed, job_.scored_tokens});
    const std::uint64_t walking = slice_bytes(architecture_, model_bytes_) + 2 * head_ + states;
    const std::uint64_t copy =
        is_streamed_ ? slice_bytes(architecture_, model_bytes_) + 4 * head_ : model_bytes_;
    return (is_converted_ ? copy : 0) + 2 * corrected() * tally_.corrected_values +
           (obstacle_to_slicing(architecture_).empty() ? walking : 0) +
           (with_factors() ? tally_.factor_bytes : 0) + 4000 * job_.scored_tokens;
  }

  std::uint64_t readings() const {
    if (!is_streamed_) return 0;
    // A search has a walk of its own, and its samples come in whole blocks.
    const std::uint64_t walks = (job_.calibration ? 1 : 0) + (job_.searches > 0 ? 1 + 2 * job_.searches : 0) +
                                (job_.scored_tokens > 0 ? 1 : 0);
    // Only pick makes its outputs in turn.
    const std::uint64_t conversions =
        job_.scored_models > 0 ? job_.outputs : std::min<std::uint64_t>(job_.outputs, 1);
    return (has_hashes(model_) ? 1 : 0) + walks + conversions;
  }

 private:
  static constexpr std::uint64_t kKindsOfMatrix = 7;

  std::uint64_t scored_tokens() const { return job_.scored_models * job_.scored_tokens; }
  bool with_factors() const { return job_.calibration && job_.calibration->with_factors; }
  Effort effort() const { return job_.calibration ? job_.calibration->effort : Effort(); }
  std::uint64_t corrected() const {
    return effort().corrects && can_be_corrected(architecture_) && !job_.is_reduced && !is_streamed_
               ? job_.outputs
               : 0;
  }
  std::uint64_t bands() const { return std::min<std::uint64_t>(effort().bands, architecture_.layers.size()); }
  std::uint64_t windows() const {
    return std::max<std::uint64_t>(tokens_ / std::max<std::uint64_t>(effort().window, 1), 1);
  }
  std::uint64_t probe_windows() const { return std::min(effort().probe_windows, windows()); }

  const RunningJob& job_;
  const Model& model_;
  const Architecture& architecture_;
  std::uint64_t tokens_;
  Tally tally_;
  std::uint64_t model_bytes_;
  bool is_converted_;
  bool is_streamed_;
  std::uint64_t head_;  // its values
};

}  // namespace

Cost estimate_cost(Source& source, const RunningJob& job, const Monitor& monitor) {
  source.is_streamed = !job.answers_checks && obstacle_to_slicing(source.model.architecture).empty() &&
                       !runs_in_place(source, job.is_reduced) &&
                       Estimate(source, job).cache_bytes() > cache_room();
  const Estimate estimate(source, job);
  Cost cost{estimate.rough_seconds(), estimate.memory_bytes(), estimate.cache_bytes(), estimate.readings()};
  if (const std::uint64_t room = cache_room(); cost.cache_bytes > room)
    fail(
        "this job needs {} in {}, and that disk has room for {}. Set WEIGH_CACHE to a folder on a larger "
        "one.",
        format_bytes(cost.cache_bytes), weigh_cache_folder(), format_bytes(room));
  if (cost.seconds > kShortJobSeconds)
    cost.seconds = estimate.seconds(measure_speeds(
        source.model.architecture, reference_type(source, job.is_reduced), job.threads, monitor));
  return cost;
}

void announce_cost(const std::string& subject, const Cost& cost, const Monitor& monitor) {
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
