#include "report/inspect.h"

namespace weigh {

InspectReport inspect(const InspectRequest& request) {
  InspectReport report{request, open_source(request.source)};
  report.census = take_census(report.source.model);
  for (const WeightFile& file : report.source.model.checkpoint.files)
    report.header_bytes += file.header_bytes;
  if (report.source.files) report.transfer = report.source.files->transfer();
  report.warnings = report.source.warnings;
  report.warnings.insert(report.warnings.end(), report.census.warnings.begin(), report.census.warnings.end());
  return report;
}

}  // namespace weigh
