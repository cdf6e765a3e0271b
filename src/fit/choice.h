// The one rule that recommends: it weighs what a quant typically loses against its speed and its headroom.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fit/plan.h"

namespace weigh {

// A quant and a way to run it.
struct Choice {
  FitOption option;
  Setting setting;  // which may differ from the one that was asked for
  double typical_loss = 0;
  double cost = 0;  // by which choices are ranked, in the same unit

  bool fits_well() const;
};

// What the advice may change in a setting.
struct Latitude {
  bool may_quantize_cache = false;
  std::uint64_t likely_ram_bytes = 0;  // to offload to, where the user has named none
};

// The best way to run each quant that is worth a thought and fits, the best first.
std::vector<Choice> ranked_choices(std::span<const FitOption> options, const Architecture& architecture,
                                   const Setting& setting, const Latitude& latitude = {});

// Why the first of them is first, as a phrase.
std::string reason_for(std::span<const Choice> choices, const Setting& asked);

}  // namespace weigh
