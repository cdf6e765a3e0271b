// Measures models that predict no tokens, on passages of the texts: an embedder by its vectors and each
// passage's nearest neighbours, a reranker by the order that it puts passages in, a classifier by its labels.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "plan/recipe/usage.h"
#include "run/eval/assessment.h"
#include "run/runner/reference.h"
#include "run/runner/texts.h"

namespace weigh {

class VectorScorer {
 public:
  // Takes passages of about `tokens` tokens in all. Throws if the texts are too short. Runs nothing.
  VectorScorer(ModelUse use, std::span<const Corpus> texts, std::uint64_t tokens, int threads,
               Monitor monitor);

  // Its prompt, length and similarity then hold for every candidate.
  void run_baseline(const Reference& baseline);
  void assess(const Reference& candidate, const Thresholds& thresholds, Assessment& assessment) const;

 private:
  using Vectors = std::vector<std::vector<float>>;  // one for each passage
  // A model that `stands_for_original` gets the inputs that transformers gives it, and any other those that
  // llama-server does.
  Vectors run(const Reference& model, bool stands_for_original) const;

  ModelUse use_;
  std::vector<std::string> passages_;
  int threads_;
  Monitor monitor_;
  Usage usage_;
  std::uint64_t context_ = 0;
  Vectors baseline_;
};

}  // namespace weigh
