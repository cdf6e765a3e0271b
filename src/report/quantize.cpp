#include "report/quantize.h"

#include <chrono>

#include "quantize/driver.h"
#include "quantize/order.h"
#include "report/job_scope.h"
#include "report/progress.h"
#include "source/weights.h"

namespace weigh {

QuantizeReport quantize(const QuantizeRequest& asked) {
  const auto start = std::chrono::steady_clock::now();
  QuantizeRequest request = with_one_monitor(asked);
  request.targets = with_ladder(request.targets);
  const Order order = read_order(request);
  Source source = open_weights(
      request.source,
      {request.adapter, request.monitor, request.dry_run ? Thoroughness::kSampled : Thoroughness::kWhole});
  QuantizeReport report =
      run_job(request.run, [&] { return quantize_source(request, order, source); }, request.dry_run);
  report.transfer = source.files->transfer();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace weigh
