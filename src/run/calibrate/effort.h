// How much running of the model calibration may take.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "read/model/architecture.h"

namespace weigh {

inline constexpr std::uint64_t kShortProbeTokens = 128;

// The widest input of a matrix that every token passes.
std::uint64_t widest_input(const Architecture& architecture);

struct Effort {
  std::string_view name;
  // Of the single pass, at most, unless the model is wide.
  std::uint64_t tokens;
  std::uint64_t window;
  std::uint64_t bands;  // of layers, in each of which every kind of matrix is probed
  std::uint64_t probe_windows;
  std::uint64_t probe_tokens;           // of each: kShortProbeTokens, or the whole window
  std::uint64_t tokens_per_column = 0;  // of the widest Hessian, where that is more than `tokens`
  std::uint64_t sequence_tokens = 0;    // zero for an effort that rounds as the single pass says

  // At most, for that model.
  std::uint64_t tokens_for(const Architecture& architecture) const;
  // So many of a probe's tokens also show what each slice's errors do to its own output.
  std::uint64_t local_tokens() const { return probe_windows / 3 * kShortProbeTokens; }
  // The windows on which a searched mix is measured against a standard one.
  std::uint64_t contest_windows() const { return probe_windows + 1; }
};

// From the least to the most.
std::span<const Effort> efforts();
// In any letter case. Throws a usage Error that lists the efforts.
const Effort& find_effort(std::string_view name);

// A rough guess that runs nothing, from the size of the model and the kind of machine.
double seconds_to_run(std::uint64_t active_parameters, std::uint64_t tokens, int threads);
// In tokens of plain running.
std::uint64_t probing_cost(const Effort& effort, const Architecture& architecture);

}  // namespace weigh
