// Whether a candidate is close enough to its baseline.
#pragma once

#include <span>
#include <string>

#include "run/eval/answers.h"
#include "run/eval/assessment.h"
#include "run/eval/statistics.h"
#include "run/runner/texts.h"

namespace weigh {

void assess_scores(std::span<const Slice> slices, std::span<const SliceScores> scores,
                   const Thresholds& thresholds, Assessment& assessment);
void assess_answers(const Exam& exam, std::span<const std::string> baseline,
                    std::span<const std::string> answers, const Thresholds& thresholds,
                    Assessment& assessment);

}  // namespace weigh
