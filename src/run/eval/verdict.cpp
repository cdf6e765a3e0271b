#include "run/eval/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>

#include "run/eval/answers.h"
#include "run/eval/checks.h"
#include "run/eval/statistics.h"
#include "run/runner/texts.h"

namespace weigh {
namespace {

bool judge(const Quality& quality, const std::string& where, double limit, const Thresholds& thresholds,
           Assessment& assessment) {
  const std::size_t before = assessment.failures.size();
  assessment.strain = std::max(assessment.strain, quality.divergence.mean / std::max(limit, 1e-12));
  if (quality.divergence.mean > limit)
    assessment.failures.push_back(
        fmt::format("KL divergence {:.3g}{} is over {:g}", quality.divergence.mean, where, limit));
  if (quality.agreement.mean < thresholds.min_agreement.value_or(0)) {
    assessment.failures.push_back(fmt::format("top-token agreement {:.1f}%{} is under {:g}%",
                                              100 * quality.agreement.mean, where,
                                              100 * *thresholds.min_agreement));
  }
  return assessment.failures.size() == before;
}

}  // namespace

void assess_scores(std::span<const Slice> slices, std::span<const SliceScores> scores,
                   const Thresholds& thresholds, Assessment& assessment) {
  assessment.quality = quality_of(scores);
  const bool holds = judge(*assessment.quality, "", thresholds.max_divergence, thresholds, assessment);
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const Quality quality = quality_of(scores.subspan(i, 1));
    assessment.slices.push_back(
        {slices[i].name, quality,
         slices.size() == 1 ? holds
                            : judge(quality, " on " + slices[i].name,
                                    kSliceAllowance * thresholds.max_divergence, thresholds, assessment)});
  }
}

void assess_answers(const Exam& exam, std::span<const std::string> baseline,
                    std::span<const std::string> answers, const Thresholds& thresholds,
                    Assessment& assessment) {
  std::map<std::string, PassRate> rates;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const Question& question = exam.questions[i / exam.repeats];
    const bool passed = question.accepts(answers[i]);
    const bool baseline_passed = question.accepts(baseline[i]);
    for (const std::string& name : std::set<std::string>{"", question.slice}) {
      PassRate& rate = rates[name];
      rate = {name, rate.asked + 1, rate.passed + (passed ? 1 : 0),
              rate.baseline_passed + (baseline_passed ? 1 : 0)};
    }
    if (!passed)
      assessment.failed.push_back({question.line, question.messages.back().content, baseline[i], answers[i]});
    if (passed != baseline_passed) {
      assessment.changed.push_back(
          {question.line, question.messages.back().content, baseline[i], answers[i], passed});
    } else if (answers[i] != baseline[i]) {
      ++assessment.reworded;
    }
  }
  for (auto& [name, rate] : rates) {
    // A drop of exactly the limit must not fail by a rounding.
    rate.passes = rate.baseline_rate() - rate.rate() <= thresholds.max_check_drop.value_or(1) + 1e-9;
    if (!rate.passes && (name.empty() || rates.size() > 2)) {
      assessment.failures.push_back(fmt::format("the pass rate{} fell from {:.0f}% to {:.0f}%",
                                                name.empty() ? "" : " on " + name, 100 * rate.baseline_rate(),
                                                100 * rate.rate()));
    }
    assessment.rates.push_back(rate);
  }
}

}  // namespace weigh
