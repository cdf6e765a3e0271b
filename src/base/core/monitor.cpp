#include "base/core/monitor.h"

#include <array>
#include <utility>

namespace weigh {
namespace {

struct StageInfo {
  std::string_view name;
  Unit unit;
};

const StageInfo& info_of(Stage stage) {
  static constexpr auto kStages = std::to_array<StageInfo>({
      {"planning", Unit::kNone},
      {"waiting", Unit::kNone},
      {"downloading", Unit::kBytes},
      {"reading", Unit::kValues},
      {"hashing", Unit::kBytes},
      {"converting", Unit::kValues},
      {"calibrating", Unit::kWindows},
      {"probing", Unit::kProbes},
      {"scoring", Unit::kWindows},
      {"asking", Unit::kAnswers},
      {"searching", Unit::kCandidates},
  });
  static_assert(kStages.size() == static_cast<std::size_t>(Stage::kSearching) + 1);
  return kStages[static_cast<std::size_t>(stage)];
}

}  // namespace

std::string_view stage_name(Stage stage) { return info_of(stage).name; }

std::string_view unit_name(Unit unit) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"", "bytes", "values", "windows", "probes", "answers", "candidates"});
  static_assert(kNames.size() == static_cast<std::size_t>(Unit::kCandidates) + 1);
  return kNames[static_cast<std::size_t>(unit)];
}

void Monitor::report(const ProgressEvent& event) const {
  if (on_event) on_event(event);
}

void Monitor::announce(Stage stage, std::string note, std::uint64_t done, std::uint64_t total) const {
  report({stage, done, total, info_of(stage).unit, 0, std::move(note)});
}

void Monitor::advance(Stage stage, std::uint64_t done, std::uint64_t total, std::uint64_t read_bytes) const {
  throw_if_cancelled(cancel);
  report({stage, done, total, info_of(stage).unit, read_bytes});
}

}  // namespace weigh
