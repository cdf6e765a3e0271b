#include "report/check.h"

#include <algorithm>
#include <filesystem>

#include "compare/checks.h"
#include "core/error.h"
#include "report/json_output.h"
#include "report/progress.h"

namespace weigh {

CheckReport check(const CheckRequest& asked) {
  const CheckRequest request = with_one_monitor(asked);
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
      {"values", request.with_data ? check_values(source.model, request.monitor) : not_asked});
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
