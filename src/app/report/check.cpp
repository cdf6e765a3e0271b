#include "app/report/check.h"

#include <filesystem>
#include <optional>

#include "app/report/json_output.h"
#include "app/report/progress.h"
#include "base/core/error.h"
#include "read/hub/locate.h"
#include "read/source/profiles.h"
#include "run/compare/check_model.h"

namespace weigh {

CheckReport check(const CheckRequest& asked) {
  const CheckRequest request = with_one_monitor(asked);
  std::error_code ignored;
  const bool is_local = std::filesystem::exists(request.source.name, ignored);
  if (!is_local && find_profile(request.source.name) != nullptr)
    return check_model(open_source(request.source), request);
  Location location;
  std::vector<std::string> files;
  std::optional<Source> source;
  try {
    location = locate(request.source.name, request.source.revision, request.source.network);
    files = weight_files_to_check(location);
    if (files.size() <= 1) source = open_located(location);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput || !is_local) throw;
    return {.source = request.source.name, .checks = {{"structure", {Outcome::kFail, error.what()}}}};
  }
  return source ? check_model(*source, request) : check_each(location, files, request);
}

std::string to_json(const CheckReport& report) {
  Json::Value root;
  root["source"] = report.source;
  root["revision"] = text_or_null(report.revision);
  root["ok"] = report.count(Outcome::kFail) == 0;
  root["checks"] = json_list(report.checks, [](const Check& check) {
    Json::Value object;
    object["name"] = check.name;
    object["file"] = text_or_null(check.file);
    object["status"] = json(outcome_name(check.finding.outcome));
    object["summary"] = check.finding.summary;
    object["details"] = json_list(check.finding.details, [](const std::string& detail) { return detail; });
    return object;
  });
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
