// The one rule that recommends: it weighs what a quant typically loses against its speed and its headroom.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plan/fit/plan.h"

namespace weigh {

// What the advice may change in a setting.
struct Latitude {
  bool may_quantize_cache = false;
  std::uint64_t likely_ram_bytes = 0;  // to offload to, where the user has named none
  std::uint64_t shorter_context = 0;   // in place of a runtime's own
};

// What the rule counts against a choice, each as so much KL divergence. They are judgements, which
// docs/fit.md explains. The page is given them too.
struct Costs {
  double time = 0.01;      // for each factor of e
  double slowness = 0.06;  // the same again, below the brisk speed
  double brisk_speed = 30;
  double usual_bandwidth = 500e9;  // of a card that is not known
  double tight = 0.03;
  double cache = 0.02;
  double context = 0.02;
  double unknown_ram = 0.05;
  double fp8_gain = 0.01;
  double invisible_loss = 0.006;
};
inline constexpr Costs kCosts;
inline constexpr std::uint64_t kLikelyRamBytes = 32 * kGiB;

// The part of the rule that no machine changes.
struct Merit {
  bool is_candidate = false;
  double typical_loss = 0;
  double cost = 0;
  double offload_cost = 0;
  std::uint32_t capability = 0;  // the least that an NVIDIA card needs
};
// One for each of `options`.
std::vector<Merit> merits_of(std::span<const FitOption> options, Runtime runtime);
bool is_candidate_on(const Merit& merit, const Device& device);

// The best way to run each quant that is worth a thought and fits, the best first.
std::vector<Choice> ranked_choices(std::span<const FitOption> options, const Architecture& architecture,
                                   const Setting& setting, const Latitude& latitude = {});

// Why a choice is the first, as phrases by their names.
// clang-format off
inline constexpr auto kReasons = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"native", "the form that this model was trained for"},
    {"native_offload", "the form that this model was trained for, with a part in system memory"},
    {"offload", "with a part in system memory, since the card alone holds no quant as good"},
    {"cache", "with a q8_0 cache, which loses less than the smaller quant that an f16 cache would need"},
    {"context", "with a shorter context than Ollama's own, which leaves too little room"},
    {"tight", "the best that fits, though with under a tenth of the memory free"},
    {"stored", "as it is, since quantizing it again would add to its loss"},
    {"fp8", "since this card computes in FP8, at no visible loss"},
    {"most_precise", "the most precise that leaves a tenth of the memory free"},
    {"no_visible_gain", "since more bits would be slower for no visible gain"},
    {"speed", "since more bits would cost more speed than they are worth"}});
// clang-format on
std::string reason_for(std::span<const Choice> choices, const Setting& asked);

}  // namespace weigh
