#include <fmt/format.h>

#include "compare/checks.h"
#include "core/units.h"
#include "families/common/formula_check.h"

namespace weigh {

// The readers have refused anything worse.
Finding check_structure(const Checkpoint& checkpoint) {
  if (checkpoint.tensors.empty()) return {Outcome::kWarn, "the header is sound, but lists no tensors"};
  return {Outcome::kPass, fmt::format("the headers are sound, and every tensor ({}) lies inside its file",
                                      format_exact(checkpoint.tensors.size()))};
}

Finding check_index(const Checkpoint& checkpoint) {
  if (!checkpoint.index_faults.empty())
    return {Outcome::kFail, "the index and the shards disagree", checkpoint.index_faults};
  const bool has_index = checkpoint.set.path.ends_with(".json");
  return has_index ? Finding{Outcome::kPass, "the index and the shards agree"}
                   : Finding{Outcome::kSkip, "there is no index"};
}

Finding check_config(const Model& model) {
  const FormulaCheck formula = compare_with_formula(model);
  if (formula.status == FormulaStatus::kNoFormula) return {Outcome::kSkip, formula.reason};
  if (formula.status == FormulaStatus::kBadConfig) return {Outcome::kFail, formula.reason};
  if (formula.status == FormulaStatus::kAgrees) {
    return {Outcome::kPass, fmt::format("the tensors hold the {} parameters that the config implies",
                                        format_exact(formula.formula_parameters))};
  }
  Finding finding{
      Outcome::kFail,
      fmt::format("the config implies {} parameters and the tensors hold {}; tensors that differ: {}",
                  format_exact(formula.formula_parameters), format_exact(formula.header_parameters),
                  format_exact(formula.difference_count))};
  for (const TensorDifference& difference : formula.differences)
    finding.details.push_back(describe(difference));
  return finding;
}

}  // namespace weigh
