#include "run/calibrate/effort.h"

#include <tbb/info.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/fit/devices.h"
#include "read/model/architecture.h"

namespace weigh {
namespace {

constexpr auto kEfforts = std::to_array<Effort>({{"fast", 6144, 256, 2, 3, kShortProbeTokens},
                                                 {"normal", 32768, 512, 8, 8, 512, 4, 131072},
                                                 {"best", 65536, 512, 32, 12, 512, 8, 524288}});

}  // namespace

std::uint64_t widest_input(const Architecture& architecture) {
  return std::max(architecture.hidden, architecture.feed_forward);
}

std::uint64_t Effort::tokens_for(const Architecture& architecture) const {
  return std::max(tokens, tokens_per_column * widest_input(architecture));
}

std::span<const Effort> efforts() { return kEfforts; }

const Effort& find_effort(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  const auto* found = std::ranges::find(kEfforts, wanted, &Effort::name);
  if (found == kEfforts.end()) fail_usage("there is no effort '{}'. Choose from fast, normal, best.", name);
  return *found;
}

double seconds_to_run(std::uint64_t active_parameters, std::uint64_t tokens, int threads) {
  constexpr double kCoreFlops = 45e9;
  constexpr double kCardFlops = 10e12;
  const double flops = detect_device().kind == MemoryKind::kSystem
                           ? kCoreFlops * (threads > 0 ? threads : tbb::info::default_concurrency())
                           : kCardFlops;
  return 2 * static_cast<double>(active_parameters) * static_cast<double>(tokens) / flops;
}

std::uint64_t probing_cost(const Effort& effort, const Architecture& architecture) {
  constexpr std::uint64_t kKindsOfMatrix = 7;
  return (kKindsOfMatrix * std::min<std::uint64_t>(effort.bands, architecture.layers.size()) + 3) *
         effort.probe_windows * effort.probe_tokens;
}

}  // namespace weigh
