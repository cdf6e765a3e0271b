#include "report/pick.h"

#include <chrono>

#include "calibrate/effort.h"
#include "core/error.h"
#include "pick/picker.h"
#include "report/job_scope.h"
#include "report/progress.h"

namespace weigh {

PickReport pick(const PickRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  if (request.preference != "size" && request.preference != "quality")
    fail_usage("there is no preference '{}'. Choose size or quality.", request.preference);
  find_effort(request.calibration.effort);
  PickReport report = run_job(request.run, [&] { return pick_quant(with_one_monitor(request)); });
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace weigh
