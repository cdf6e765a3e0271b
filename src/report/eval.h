// weigh eval: what each candidate has lost against its baseline.
#pragma once

#include <string>
#include <vector>

#include "convert/run_options.h"
#include "core/monitor.h"
#include "eval/results.h"
#include "source/source.h"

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
