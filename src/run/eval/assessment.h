// The limits that a candidate must keep, and how it did.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/recipe/runtime.h"
#include "run/eval/statistics.h"

namespace weigh {

// Any one slice may reach this many times the limit on the mean divergence.
inline constexpr double kSliceAllowance = 2;

struct Thresholds {
  double max_divergence = 0.05;
  std::optional<double> min_agreement;
  std::optional<double> max_check_drop;  // in shares of the checks, not of the baseline's passes
  // These two are for a model that predicts no tokens.
  double min_cosine = 0.99;
  double min_likeness = 0.9;
};

// How near an embedder, reranker or classifier is to its baseline.
struct Likeness {
  ModelUse use = ModelUse::kEmbed;
  std::uint64_t passages = 0;
  std::optional<Estimate> cosine;  // between the two models' vectors
  double least_cosine = 0;
  Estimate agreement;
};

// What Likeness::agreement is of: "neighbours", "rankings" or "labels".
std::string_view agreement_name(ModelUse use);

struct SliceQuality {
  std::string name;
  Quality quality;
  bool passes = true;
};

struct PassRate {
  std::string name;  // empty for all checks together
  std::uint64_t asked = 0;
  std::uint64_t passed = 0;
  std::uint64_t baseline_passed = 0;
  bool passes = true;

  double rate() const { return static_cast<double>(passed) / static_cast<double>(asked); }
  double baseline_rate() const { return static_cast<double>(baseline_passed) / static_cast<double>(asked); }
};

// An answer that passes for one model and fails for the other.
struct ChangedAnswer {
  std::uint64_t line = 0;
  std::string prompt;
  std::string baseline;
  std::string answer;
  bool passes = false;
};

struct Assessment {
  std::optional<Quality> quality;
  std::vector<SliceQuality> slices;
  std::vector<PassRate> rates;  // all checks, then each slice
  std::vector<ChangedAnswer> changed;
  std::uint64_t reworded = 0;         // answers that differ, but have the same outcome
  std::vector<std::string> failures;  // a phrase each
  // The largest divergence as a share of its limit.
  double strain = 0;
  std::vector<ChangedAnswer> failed;  // every answer of the candidate that fails, whatever the baseline's did
  std::optional<Likeness> likeness;
};

}  // namespace weigh
