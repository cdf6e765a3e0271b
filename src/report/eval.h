// weigh eval: what each candidate has lost against its baseline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "convert/pipeline.h"
#include "core/monitor.h"
#include "eval/scorer.h"
#include "eval/statistics.h"
#include "report/diff.h"
#include "report/source.h"
#include "search/verdict.h"

namespace weigh {

struct MeasureRequest {
  std::vector<std::string> texts;  // each "[NAME=]FILE"; none takes the built-in slices
  ScoringOptions scoring;
  std::string checks;
  std::uint64_t repeats = 1;
  Thresholds thresholds;
  std::string baseline;  // "Q8_0" for a model that is too large
  std::string page;      // where the command line puts the results as HTML
};

struct EvalRequest {
  SourceRequest baseline;
  std::vector<std::string> candidates;
  MeasureRequest measure;
  RunOptions run;
  Monitor monitor;
  bool overwrite = false;  // of the page
};

// A setting in which a candidate departs from the baseline.
struct Difference {
  SettingDiff setting;
  bool is_serious = false;  // fails the candidate
};

struct Candidate {
  std::string source;
  std::string label;
  std::optional<std::uint64_t> bytes;  // of its weight files; not known of a server
  std::optional<double> bits_per_weight;
  bool is_weight_error_only = false;  // decoded to 16 bits, so that its runtime's own rounding is not seen
  std::vector<Difference> differences;
  std::vector<SliceScores> scores;
  Assessment assessment;
  std::string error;  // why it could not be measured

  bool passes() const { return error.empty() && assessment.failures.empty(); }
};

struct EvalReport {
  Candidate baseline;
  bool was_baseline_cached = false;
  Thresholds thresholds;
  std::uint64_t tokens = 0;
  std::uint64_t context = 0;
  std::vector<Candidate> candidates;
  std::vector<std::pair<std::size_t, std::size_t>> ties;  // pairs whose divergences cannot be told apart
  std::optional<std::size_t> chosen;                      // the lightest that passes
  std::vector<std::string> warnings;
};

EvalReport evaluate(const EvalRequest& request);
std::string to_json(const EvalReport& report);

}  // namespace weigh
