// weigh eval: what each candidate has lost against its baseline.
#pragma once

#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/source/request.h"
#include "run/eval/results.h"
#include "write/convert/run_options.h"

namespace weigh {

struct EvalRequest {
  SourceRequest baseline;
  std::vector<std::string> candidates;
  MeasureRequest measure;
  RunOptions run;
  Monitor monitor;
  bool overwrite = false;  // of the page
  std::string adapter;     // to merge into the baseline
};

EvalReport evaluate(const EvalRequest& request);
std::string to_json(const EvalReport& report);

}  // namespace weigh
