// Measures candidates against one baseline, for eval and pick.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/source/source.h"
#include "run/eval/answers.h"
#include "run/eval/results.h"
#include "run/eval/scorer.h"
#include "run/eval/vectors.h"
#include "run/runner/engine.h"
#include "run/runner/reference.h"
#include "run/runner/texts.h"
#include "write/convert/run_options.h"

namespace weigh {

// A model, or else the address of a server.
struct Subject {
  std::optional<Source> source;
  std::string address;
  // For a file that pick made and will remove: its name, and a hash of its content.
  std::string label;
  std::string identity;
  bool is_passing = false;  // one of a repository's files, whose copy is removed once it is measured
};

class Judge {
 public:
  // Reads the texts and checks, and throws for any fault in them. Runs nothing.
  Judge(const MeasureRequest& request, RunOptions run, Monitor monitor);

  // Throws for whatever would stop the measuring, and takes no time.
  void require_measurable(const Subject& baseline);
  void set_baseline(const Subject& baseline, bool with_scores);
  // The user has set these in the candidates on purpose, so they are no difference from the baseline.
  void expect_keys(const Metadata& keys);
  // A failure of the engine or a server becomes the candidate's error.
  Candidate& measure(const Subject& subject);
  EvalReport finish();

 private:
  void assess(const Subject& subject, Candidate& candidate);
  void assess_checks(const Subject& subject, const Runnable* model, Candidate& candidate);

  const MeasureRequest& request_;
  RunOptions run_;
  Monitor monitor_;
  std::vector<Corpus> texts_;
  Exam exam_;
  std::string baseline_address_;
  std::optional<Reference> baseline_;
  std::optional<Scorer> scorer_;
  std::optional<VectorScorer> vector_scorer_;  // in its place, for a model that predicts no tokens
  std::vector<std::string> baseline_answers_;
  EvalReport report_;
  bool is_measurable_ = false;
};

}  // namespace weigh
