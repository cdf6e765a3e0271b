#include "plan/fit/choice.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "plan/fit/setting.h"
#include "plan/fit/typical_loss.h"

namespace weigh {
namespace {

constexpr double kOffloadCost = 0.02;
constexpr double kRequantizingCost = 0.1;
constexpr double kUnwrittenCost = 0.2;
constexpr double kMostOffloadedBits = 5.3;
constexpr double kAcceptableLoss = 0.1;

bool computes_in_fp8(const Choice& choice) {
  return choice.option.weights.quant == "fp8" && choice.setting.device.has_fp8;
}

double cost_of_time(const FitOption& option, const Architecture& architecture, Setting setting) {
  Device& device = setting.device;
  if (device.bandwidth == 0) {
    device.bandwidth = kCosts.usual_bandwidth;
    device.unequal_cards.clear();
  }
  const double seconds = token_seconds(option, architecture, setting, /*is_full=*/false);
  return kCosts.time * std::log(seconds) +
         kCosts.slowness * std::max(std::log(seconds * kCosts.brisk_speed), 0.0);
}

// The setting, then each change that is allowed, with its cost.
std::vector<std::pair<Setting, double>> ways_to_run(const Architecture& architecture, const Setting& setting,
                                                    const Latitude& latitude) {
  std::vector<std::pair<Setting, double>> ways = {{with_runnable_cache(setting, architecture), 0}};
  Setting smaller = setting;
  smaller.workload.cache = {DType::kQ8_0, DType::kQ8_0};
  if (latitude.may_quantize_cache)
    ways.emplace_back(with_runnable_cache(smaller, architecture), kCosts.cache);
  if (latitude.shorter_context > 0) {
    ways.emplace_back(ways.front().first, kCosts.context).first.workload.context_tokens =
        latitude.shorter_context;
  }
  for (std::size_t i = 0, count = ways.size(); latitude.likely_ram_bytes > 0 && i < count; ++i) {
    auto way = ways[i];
    way.first.ram_bytes = latitude.likely_ram_bytes;
    ways.emplace_back(way.first, way.second + kCosts.unknown_ram);
  }
  return ways;
}

std::string_view reason_name(std::span<const Choice> choices, const Setting& asked) {
  const Choice& best = choices.front();
  const FitOption& option = best.option;
  const Workload& workload = best.setting.workload;
  const bool could_have_more = std::ranges::any_of(choices, [&](const Choice& other) {
    return other.typical_loss < best.typical_loss && other.option.verdict == Verdict::kYes &&
           !other.option.offload && other.setting.workload.cache.name() == workload.cache.name();
  });
  if (option.weights.is_native) return option.offload ? "native_offload" : "native";
  if (option.offload) return "offload";
  if (workload.cache.name() != "f16" && asked.workload.cache.name() == "f16") return "cache";
  if (workload.context_tokens < asked.workload.context_tokens) return "context";
  if (option.verdict == Verdict::kTight) return "tight";
  if (option.weights.is_stored && (choices.size() == 1 || !choices[1].option.weights.is_stored))
    return "stored";
  if (computes_in_fp8(best)) return "fp8";
  return !could_have_more                            ? "most_precise"
         : best.typical_loss < kCosts.invisible_loss ? "no_visible_gain"
                                                     : "speed";
}

}  // namespace

bool Choice::fits_well() const { return !option.offload && typical_loss < kAcceptableLoss; }

std::vector<Merit> merits_of(std::span<const FitOption> options, Runtime runtime) {
  const QuantWeights& source = options.front().weights;
  const bool has_native = std::ranges::any_of(options, [](const FitOption& option) {
    return option.weights.is_native && option.weights.is_runnable;
  });
  std::vector<Merit> merits;
  for (const FitOption& option : options) {
    const QuantWeights& weights = option.weights;
    const double bits = weights.bits_per_weight();
    const bool is_requantized = source.is_stored && !weights.is_stored && !weights.is_native;
    const double loss = typical_loss(weights) + (is_requantized ? typical_loss(source) : 0);
    merits.push_back({// More bits than the source has would gain nothing.
                      .is_candidate = weights.is_common && weights.is_runnable &&
                                      has_native == weights.is_native &&
                                      !(is_requantized && bits > source.bits_per_weight() + 0.6),
                      .typical_loss = loss,
                      .cost = loss + (is_requantized && source.is_runnable ? kRequantizingCost : 0) +
                              (weights.is_stored || weights.is_written ? 0 : kUnwrittenCost),
                      // Bits beyond about five are not worth a card's speed.
                      .offload_cost = bits > kMostOffloadedBits ? 3 * kOffloadCost : kOffloadCost,
                      .capability = runtime != Runtime::kVllm          ? 0U
                                    : weights.scheme == Scheme::kMxfp4 ? 80U
                                                                       : 75U});
  }
  return merits;
}

bool is_candidate_on(const Merit& merit, const Device& device) {
  return merit.is_candidate && (device.capability == 0 || device.capability >= merit.capability);
}

std::vector<Choice> ranked_choices(std::span<const FitOption> options, const Architecture& architecture,
                                   const Setting& setting, const Latitude& latitude) {
  const std::vector<Merit> merits = merits_of(options, setting.workload.runtime);
  const auto ways = ways_to_run(architecture, setting, latitude);
  std::vector<Choice> choices;
  for (std::size_t i = 0; i < options.size(); ++i) {
    const Merit& merit = merits[i];
    if (!is_candidate_on(merit, setting.device)) continue;
    std::optional<Choice> best;
    for (const auto& [way, way_cost] : ways) {
      Choice choice{plan_option(options[i].weights, architecture, way), way, merit.typical_loss};
      const FitOption& option = choice.option;
      if (!option.fits()) continue;
      choice.cost = merit.cost + way_cost + cost_of_time(option, architecture, way) +
                    (option.offload ? merit.offload_cost : 0) +
                    (option.verdict == Verdict::kTight ? kCosts.tight : 0) -
                    (computes_in_fp8(choice) ? kCosts.fp8_gain : 0);
      if (!best || choice.cost < best->cost) best = std::move(choice);
    }
    if (best) choices.push_back(*std::move(best));
  }
  std::ranges::stable_sort(choices, {}, &Choice::cost);
  return choices;
}

std::string reason_for(std::span<const Choice> choices, const Setting& asked) {
  return std::string(std::ranges::find(kReasons, reason_name(choices, asked), [](const auto& row) {
                       return row.first;
                     })->second);
}

}  // namespace weigh
