#include "run/calibrate/probe_text.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>

namespace weigh {
namespace {

// The engine runs windows of the usual length faster than short ones.
std::vector<Window> joined_excerpts(std::span<const Window> windows, bool takes_ends,
                                    const Architecture& architecture) {
  std::vector<Window> joined;
  for (const Window& window : windows) {
    const std::size_t length = std::min<std::size_t>(window.size(), kShortProbeTokens) - 1;
    // Only the first token of a window may be one that starts a text.
    if (joined.empty() || joined.back().size() + length > window_length(architecture, std::nullopt))
      joined.push_back({window.front()});
    std::ranges::copy(std::span(window).subspan(takes_ends ? window.size() - length : 1, length),
                      std::back_inserter(joined.back()));
  }
  return joined;
}

}  // namespace

ProbeText probe_text(const Calibration& calibration, const Effort& effort, ProbeUse use,
                     const Architecture& architecture) {
  const bool is_contest = use == ProbeUse::kContest;
  const std::uint64_t count = is_contest ? effort.contest_windows() : effort.probe_windows;
  const std::span all = calibration.held_out >= effort.probe_windows
                            ? std::span(calibration.sequence).last(calibration.held_out)
                            : std::span(calibration.windows);
  if (effort.probe_tokens == kShortProbeTokens)
    return {joined_excerpts(spread_over(all, count), is_contest, architecture)};
  std::vector<Window> every_other;
  for (std::size_t i = is_contest && all.size() > 1 ? 1 : 0; i < all.size(); i += 2)
    every_other.push_back(all[i]);
  return {spread_over(every_other, count), /*is_whole=*/true};
}

}  // namespace weigh
