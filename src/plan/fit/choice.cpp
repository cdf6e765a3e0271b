#include "plan/fit/choice.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "plan/fit/setting.h"
#include "plan/fit/typical_loss.h"

namespace weigh {
namespace {

// What the rule counts against a choice, each as so much KL divergence. They are judgements, which
// docs/fit.md explains.
constexpr double kTimeCost = 0.01;      // for each factor of e
constexpr double kSlownessCost = 0.06;  // the same again, below the brisk speed
constexpr double kTightCost = 0.03;
constexpr double kCacheCost = 0.02;
constexpr double kContextCost = 0.02;
constexpr double kUnknownRamCost = 0.05;
constexpr double kOffloadCost = 0.02;
constexpr double kRequantizingCost = 0.1;
constexpr double kUnwrittenCost = 0.2;
constexpr double kFp8Gain = 0.01;

constexpr double kBriskSpeed = 30;
constexpr double kUsualBandwidth = 500e9;  // of a card that is not known
constexpr double kInvisibleLoss = 0.006;
constexpr double kMostOffloadedBits = 5.3;
constexpr double kAcceptableLoss = 0.1;

bool computes_in_fp8(const Choice& choice) {
  return choice.option.weights.quant == "fp8" && choice.setting.device.has_fp8;
}

double cost_of_time(const FitOption& option, const Architecture& architecture, Setting setting) {
  Device& device = setting.device;
  if (device.bandwidth == 0) {
    device.bandwidth = kUsualBandwidth;
    device.unequal_cards.clear();
  }
  const double seconds = token_seconds(option, architecture, setting, /*is_full=*/false);
  return kTimeCost * std::log(seconds) + kSlownessCost * std::max(std::log(seconds * kBriskSpeed), 0.0);
}

// The setting, then each change that is allowed, with its cost.
std::vector<std::pair<Setting, double>> ways_to_run(const Architecture& architecture, const Setting& setting,
                                                    const Latitude& latitude) {
  std::vector<std::pair<Setting, double>> ways = {{with_runnable_cache(setting, architecture), 0}};
  Setting smaller = setting;
  smaller.workload.cache = {DType::kQ8_0, DType::kQ8_0};
  if (latitude.may_quantize_cache) ways.emplace_back(with_runnable_cache(smaller, architecture), kCacheCost);
  if (latitude.shorter_context > 0) {
    ways.emplace_back(ways.front().first, kContextCost).first.workload.context_tokens =
        latitude.shorter_context;
  }
  for (std::size_t i = 0, count = ways.size(); latitude.likely_ram_bytes > 0 && i < count; ++i) {
    auto way = ways[i];
    way.first.ram_bytes = latitude.likely_ram_bytes;
    ways.emplace_back(way.first, way.second + kUnknownRamCost);
  }
  return ways;
}

bool is_requantized(const QuantWeights& weights, const QuantWeights& source) {
  return source.is_stored && !weights.is_stored && !weights.is_native;
}

double cost_of_making(const QuantWeights& weights, const QuantWeights& source) {
  return (is_requantized(weights, source) && source.is_runnable ? kRequantizingCost : 0) +
         (weights.is_stored || weights.is_written ? 0 : kUnwrittenCost);
}

// Bits beyond about five are not worth a card's speed.
double cost_of_offload(const FitOption& option) {
  if (!option.offload) return 0;
  return option.weights.bits_per_weight() > kMostOffloadedBits ? 3 * kOffloadCost : kOffloadCost;
}

}  // namespace

bool Choice::fits_well() const { return !option.offload && typical_loss < kAcceptableLoss; }

std::vector<const FitOption*> candidates_among(std::span<const FitOption> options) {
  const QuantWeights& source = options.front().weights;
  const bool has_native = std::ranges::any_of(options, [](const FitOption& option) {
    return option.weights.is_native && option.weights.is_runnable;
  });
  std::vector<const FitOption*> candidates;
  for (const FitOption& option : options) {
    const QuantWeights& weights = option.weights;
    const bool gains_nothing =
        is_requantized(weights, source) && weights.bits_per_weight() > source.bits_per_weight() + 0.6;
    if (weights.is_common && weights.is_runnable && has_native == weights.is_native && !gains_nothing)
      candidates.push_back(&option);
  }
  return candidates;
}

std::uint32_t needed_capability(const QuantWeights& weights, Runtime runtime) {
  if (runtime != Runtime::kVllm) return 0;
  return weights.scheme == Scheme::kMxfp4 ? 80 : 75;
}

bool is_new_enough(const QuantWeights& weights, const Setting& setting) {
  const std::uint32_t capability = setting.device.capability;
  return capability == 0 || capability >= needed_capability(weights, setting.workload.runtime);
}

std::vector<Choice> ranked_choices(std::span<const FitOption> options, const Architecture& architecture,
                                   const Setting& setting, const Latitude& latitude) {
  const QuantWeights& source = options.front().weights;
  const auto ways = ways_to_run(architecture, setting, latitude);
  std::vector<Choice> choices;
  for (const FitOption* candidate : candidates_among(options)) {
    const QuantWeights& weights = candidate->weights;
    if (!is_new_enough(weights, setting)) continue;
    const double loss = typical_loss(weights) + (is_requantized(weights, source) ? typical_loss(source) : 0);
    std::optional<Choice> best;
    for (const auto& [way, way_cost] : ways) {
      Choice choice{plan_option(weights, architecture, way), way, loss};
      const FitOption& option = choice.option;
      if (!option.fits()) continue;
      choice.cost = loss + cost_of_making(weights, source) + way_cost +
                    cost_of_time(option, architecture, way) + cost_of_offload(option) +
                    (option.verdict == Verdict::kTight ? kTightCost : 0) -
                    (computes_in_fp8(choice) ? kFp8Gain : 0);
      if (!best || choice.cost < best->cost) best = std::move(choice);
    }
    if (best) choices.push_back(*std::move(best));
  }
  std::ranges::stable_sort(choices, {}, &Choice::cost);
  return choices;
}

std::string reason_for(std::span<const Choice> choices, const Setting& asked) {
  const Choice& best = choices.front();
  const FitOption& option = best.option;
  const Workload& workload = best.setting.workload;
  if (option.weights.is_native)
    return std::string("the form that this model was trained for") +
           (option.offload ? ", with a part in system memory" : "");
  if (option.offload) return "with a part in system memory, since the card alone holds no quant as good";
  if (workload.cache.name() != "f16" && asked.workload.cache.name() == "f16")
    return "with a q8_0 cache, which loses less than the smaller quant that an f16 cache would need";
  if (workload.context_tokens < asked.workload.context_tokens)
    return "with a shorter context than Ollama's own, which leaves too little room";
  if (option.verdict == Verdict::kTight)
    return "the best that fits, though with under a tenth of the memory free";
  if (option.weights.is_stored && (choices.size() == 1 || !choices[1].option.weights.is_stored))
    return "as it is, since quantizing it again would add to its loss";
  if (computes_in_fp8(best)) return "since this card computes in FP8, at no visible loss";
  const bool could_have_more = std::ranges::any_of(choices, [&](const Choice& other) {
    return other.typical_loss < best.typical_loss && other.option.verdict == Verdict::kYes &&
           !other.option.offload && other.setting.workload.cache.name() == workload.cache.name();
  });
  if (!could_have_more) return "the most precise that leaves a tenth of the memory free";
  return best.typical_loss < kInvisibleLoss ? "since more bits would be slower for no visible gain"
                                            : "since more bits would cost more speed than they are worth";
}

}  // namespace weigh
