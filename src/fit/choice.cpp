#include "fit/choice.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "fit/setting.h"
#include "fit/typical_loss.h"

namespace weigh {
namespace {

// Each is worth this much KL divergence. They are judgements, which docs/fit.md explains.
constexpr double kTimeCost = 0.01;      // for each factor of e
constexpr double kSlownessCost = 0.06;  // the same again, below kBriskSpeed
constexpr double kTightCost = 0.03;
constexpr double kCacheCost = 0.02;
constexpr double kOffloadCost = 0.02;
constexpr double kUnknownRamCost = 0.05;
constexpr double kFp8Gain = 0.01;
constexpr double kRequantizingCost = 0.1;
constexpr double kUnwrittenCost = 0.2;
constexpr double kForeignFormCost = 3;  // for any other quant of a model that was trained for one

constexpr double kBriskSpeed = 30;
constexpr double kUsualBandwidth = 500e9;
constexpr double kMostOffloadedBits = 5.3;
constexpr double kInvisibleLoss = 0.006;
constexpr double kAcceptableLoss = 0.1;

bool has_kernels(const QuantWeights& weights, const Setting& setting) {
  const std::uint32_t capability = setting.device.capability;
  return setting.workload.runtime != Runtime::kVllm || capability == 0 ||
         capability >= (weights.scheme == Scheme::kMxfp4 ? 80U : 75U);
}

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
  for (std::size_t i = 0, count = ways.size(); latitude.likely_ram_bytes > 0 && i < count; ++i) {
    auto way = ways[i];
    way.first.ram_bytes = latitude.likely_ram_bytes;
    ways.emplace_back(way.first, way.second + kUnknownRamCost);
  }
  return ways;
}

}  // namespace

bool Choice::fits_well() const { return !option.offload && typical_loss < kAcceptableLoss; }

std::vector<Choice> ranked_choices(std::span<const FitOption> options, const Architecture& architecture,
                                   const Setting& setting, const Latitude& latitude) {
  const QuantWeights& source = options.front().weights;
  const bool has_native = std::ranges::any_of(options, [](const FitOption& option) {
    return option.weights.is_native && option.weights.is_runnable;
  });
  const auto ways = ways_to_run(architecture, setting, latitude);
  std::vector<Choice> choices;
  for (const FitOption& asked : options) {
    const QuantWeights& weights = asked.weights;
    const bool is_requantized = source.is_stored && !weights.is_stored;
    // More bits than the source has would gain nothing.
    if (!weights.is_common || !weights.is_runnable || !has_kernels(weights, setting) ||
        (is_requantized && weights.bits_per_weight() > source.bits_per_weight() + 0.6))
      continue;
    const double loss = typical_loss(weights) + (is_requantized ? typical_loss(source) : 0);
    const double own_cost = loss + (is_requantized && source.is_runnable ? kRequantizingCost : 0) +
                            (weights.is_stored || weights.is_written ? 0 : kUnwrittenCost) +
                            (has_native && !weights.is_native ? kForeignFormCost : 0);
    std::optional<Choice> best;
    for (const auto& [way, way_cost] : ways) {
      Choice choice{plan_option(weights, architecture, way), way, loss};
      const FitOption& option = choice.option;
      if (!option.fits()) continue;
      // Bits beyond about five are not worth a card's speed.
      const double offload_cost =
          weights.bits_per_weight() > kMostOffloadedBits ? 3 * kOffloadCost : kOffloadCost;
      choice.cost = own_cost + way_cost + cost_of_time(option, architecture, way) +
                    (option.offload ? offload_cost : 0) +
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
  const bool could_have_more = std::ranges::any_of(choices, [&](const Choice& other) {
    return other.typical_loss < best.typical_loss && other.option.verdict == Verdict::kYes &&
           !other.option.offload && other.setting.workload.cache.name() == best.setting.workload.cache.name();
  });
  if (option.weights.is_native)
    return option.offload ? "the form that this model was trained for, with a part in system memory"
                          : "the form that this model was trained for";
  if (option.offload)
    return std::ranges::all_of(choices,
                               [](const Choice& other) { return other.option.offload.has_value(); }) &&
                   asked.ram_bytes > 0
               ? "with a part in system memory, since the card alone holds no good quant"
               : "with a part in system memory, since what fits the card alone loses far more";
  if (bits_per_value(best.setting.workload.cache.keys) < bits_per_value(asked.workload.cache.keys) &&
      asked.workload.cache.name() == "f16")
    return "with a q8_0 cache, which loses less than the smaller quant that an f16 cache would need";
  if (option.verdict == Verdict::kTight)
    return "the best that fits, though with under a tenth of the memory free";
  if (option.weights.is_stored && (choices.size() == 1 || !choices[1].option.weights.is_stored))
    return "as it is, since quantizing it again would add to its loss";
  if (computes_in_fp8(best)) return "since this card computes in FP8, at no visible loss";
  if (!could_have_more) return "the most precise that leaves a tenth of the memory free";
  return best.typical_loss < kInvisibleLoss ? "since more bits would be slower for no visible gain"
                                            : "since more bits would cost more speed than they are worth";
}

}  // namespace weigh
