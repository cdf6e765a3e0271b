// How a long job tells of its progress, and learns that it should stop.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace weigh {

enum class Stage : std::uint8_t {
  kPlanning,     // says what the job will cost
  kWaiting,      // for a server, or for another job
  kDownloading,  // whole files, to keep them
  kReading,      // weights, to check or compare them
  kHashing,
  kConverting,
  kCalibrating,
  kProbing,  // how sensitive the model is to errors in each tensor
  kScoring,  // a model's predictions
  kAsking,   // the user's checks
  kSearching,
};

enum class Unit : std::uint8_t { kNone, kBytes, kValues, kWindows, kProbes, kAnswers, kCandidates };

// "converting", "bytes": as Python and the page get them. No unit is "".
std::string_view stage_name(Stage stage);
std::string_view unit_name(Unit unit);

struct ProgressEvent {
  Stage stage = Stage::kPlanning;
  std::uint64_t done = 0;
  std::uint64_t total = 0;  // zero when it is not known
  Unit unit = Unit::kNone;
  std::uint64_t read_bytes = 0;  // of the source in this stage, for a speed
  std::string note;              // words for people, when a stage starts or has news; otherwise empty

  double share() const { return total == 0 ? 0 : static_cast<double>(done) / static_cast<double>(total); }
};

// Any member may be left empty. A command makes one call at a time, from any of its threads.
struct Monitor {
  // Setting it, from a signal handler too, ends the job with a kCancelled Error.
  const std::atomic<bool>* cancel = nullptr;
  std::function<void(const ProgressEvent&)> on_event;

  void report(const ProgressEvent& event) const;
  // Reports a note in a stage's own unit.
  void announce(Stage stage, std::string note, std::uint64_t done = 0, std::uint64_t total = 0) const;
  // Reports a count, and throws if the job is cancelled.
  void advance(Stage stage, std::uint64_t done, std::uint64_t total, std::uint64_t read_bytes = 0) const;
};

}  // namespace weigh
