#include "report/fit.h"

#include "core/error.h"

namespace weigh {
namespace {

// Merged, an adapter takes what its base does.
Source open_model(const SourceRequest& request) {
  Source source = open_source(request);
  std::optional<Source> base = open_base_of(source, request.network);
  if (!base) return source;
  base->label = source.label;
  return *std::move(base);
}

}  // namespace

FitReport fit(const FitRequest& request) {
  if (request.source.name.empty() != request.parameters.has_value()) {
    fail_usage(
        "give either a model or --params, as in `weigh fit qwen3-8b --gpu rtx4090` or `weigh fit --params "
        "27B`.");
  }
  FitReport report{request};
  report.models.push_back(request.parameters
                              ? fit_parameters(*request.parameters, request.setting, report.warnings)
                              : fit_model(open_model(request.source), request.setting, report.warnings));
  for (const std::string& rival : request.rivals)
    report.models.push_back(
        fit_model(open_model({rival, "", request.source.network}), request.setting, report.warnings));
  for (std::size_t i = 0; i < report.models.size(); ++i) {
    const ModelFit& model = report.models[i];
    if (model.best_from_4_to_8_bits() != nullptr &&
        (!report.largest || model.parameters > report.models[*report.largest].parameters))
      report.largest = i;
  }
  return report;
}

}  // namespace weigh
