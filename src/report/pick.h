// weigh pick: makes and measures quants that fit, and keeps the lightest that passes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/pipeline.h"
#include "core/monitor.h"
#include "report/eval.h"
#include "report/fit.h"
#include "report/source.h"
#include "report/tuning.h"

namespace weigh {

struct PickRequest {
  SourceRequest source;
  SettingRequest setting;
  MeasureRequest measure;
  CalibrationRequest calibration{.effort = "fast"};
  std::vector<std::string> targets;  // to choose among, in place of a search over size
  std::string preference = "size";   // or "quality"
  std::string output;
  bool overwrite = false;
  RunOptions run;
  Monitor monitor;
};

// Only the chosen candidate's source still exists.
struct PickReport : EvalReport {
  std::string device;
  std::uint64_t limit_bytes = 0;  // of the largest weights that fit
  std::string command;            // that serves the chosen one
  std::string reason;             // why none was chosen
  double seconds = 0;
};

PickReport pick(const PickRequest& request);
std::string to_json(const PickReport& report);

}  // namespace weigh
