#include "report/check.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/error.h"
#include "core/units.h"
#include "model/formula_check.h"
#include "report/check_parts.h"
#include "report/json_output.h"

namespace weigh {
namespace {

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

}  // namespace

std::string_view outcome_name(Outcome outcome) {
  constexpr std::array kNames = {"pass", "warn", "fail", "skip"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::size_t CheckReport::count(Outcome outcome) const {
  return static_cast<std::size_t>(
      std::ranges::count(checks, outcome, [](const Check& check) { return check.finding.outcome; }));
}

CheckReport check(const CheckRequest& request) {
  Source source;
  try {
    source = open_source(request.source);
  } catch (const Error& error) {
    std::error_code ignored;
    if (error.kind() != ErrorKind::kInput || !std::filesystem::exists(request.source.name, ignored)) throw;
    return {.source = request.source.name, .checks = {{"structure", {Outcome::kFail, error.what()}}}};
  }
  const Checkpoint& checkpoint = source.model.checkpoint;
  if (checkpoint.files.empty())
    fail_usage("{} has no weight files to check. Name the model's folder or its Hub repository.",
               source.label);
  CheckReport report{source.label,
                     source.revision,
                     {{"structure", check_structure(checkpoint)},
                      {"index", check_index(checkpoint)},
                      {"config", check_config(source.model)}},
                     source.warnings};
  std::erase_if(report.warnings, [&](const std::string& warning) {
    return std::ranges::count(checkpoint.index_faults, warning) > 0;
  });
  std::ranges::move(check_tokenizer(source), std::back_inserter(report.checks));
  const Finding not_asked{Outcome::kSkip, "needs --data"};
  report.checks.push_back({"sha256", request.with_data ? check_hashes(source, request) : not_asked});
  report.checks.push_back(
      {"values", request.with_data ? check_values(source.model, request.on_progress) : not_asked});
  return report;
}

std::string to_json(const CheckReport& report) {
  Json::Value root;
  root["source"] = report.source;
  root["revision"] = text_or_null(report.revision);
  root["ok"] = report.count(Outcome::kFail) == 0;
  root["checks"] = json_list(report.checks, [](const Check& check) {
    Json::Value object;
    object["name"] = check.name;
    object["status"] = json(outcome_name(check.finding.outcome));
    object["summary"] = check.finding.summary;
    object["details"] = json_list(check.finding.details, [](const std::string& detail) { return detail; });
    return object;
  });
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
