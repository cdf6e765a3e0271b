#include "cli/commands.h"

#include <algorithm>
#include <string>
#include <utility>

#include "cli/interrupt.h"
#include "cli/progress_bar.h"
#include "cli/render.h"
#include "cli/terminal.h"
#include "convert/pipeline.h"
#include "io/network_hooks.h"
#include "page/page.h"
#include "report/cache.h"
#include "report/calibrate.h"
#include "report/eval.h"
#include "report/pick.h"

namespace weigh {
namespace {

template <typename Report>
void print_report(const Report& report, bool as_json) {
  if (as_json) {
    print_verbatim(to_json(report));
  } else {
    render(report);
  }
  finish_printing();
  print_warnings(report.warnings);
}

// For a job that takes minutes, and that Ctrl-C must not cut short in the middle of a write.
template <typename Request, typename Report>
Report run_long_job(Report (*command)(const Request&), Request& request, NetworkHooks& network) {
  ProgressBar bar;
  request.run.cancel = catch_interrupts();
  network.cancelled = [flag = request.run.cancel] { return flag->load(); };
  request.run.on_progress = [&](const Progress& progress) {
    bar.update(progress.share(), progress.read_bytes);
  };
  request.monitor = {[&](const std::string& stage) {
                       bar.restart();
                       print_note("weigh", stage);
                     },
                     [&](double share) { bar.update(share, 0); }, request.run.cancel};
  if constexpr (requires { request.on_download; })
    request.on_download = [&](double share, std::uint64_t bytes) { bar.update(share, bytes); };
  return command(request);
}

template <typename Request, typename Report>
Report measure_and_show(Report (*command)(const Request&), Request& request, NetworkHooks& network,
                        bool as_json) {
  const std::string& page = request.measure.page;
  if (!page.empty()) require_place_for_page(page, request.overwrite);
  Report report = run_long_job(command, request, network);
  print_report(report, as_json);
  if (!page.empty()) {
    write_page(page, results_page(to_json(report)), request.overwrite);
    print_note("weigh", "the page is " + page);
  }
  return report;
}

// The bar is gone by the time the report prints.
template <typename Request, typename Report>
Report run_with_progress(Report (*command)(const Request&), Request request) {
  ProgressBar bar;
  request.on_progress = [&](double share, std::uint64_t bytes) { bar.update(share, bytes); };
  return command(request);
}

}  // namespace

ExitStatus run_command(const InspectRequest& request, bool as_json) {
  print_report(inspect(request), as_json);
  return kDone;
}

ExitStatus run_command(CheckRequest request, bool as_json) {
  const CheckReport report = run_with_progress(check, std::move(request));
  print_report(report, as_json);
  return report.count(Outcome::kFail) > 0 ? kAnswerIsNo : kDone;
}

ExitStatus run_command(DiffRequest request, bool as_json) {
  const DiffReport report = run_with_progress(diff, std::move(request));
  print_report(report, as_json);
  return report.differs() ? kAnswerIsNo : kDone;
}

ExitStatus run_command(const ProfilesRequest& request, bool as_json) {
  print_report(list_profiles(request), as_json);
  return kDone;
}

ExitStatus run_command(const GpusRequest& /*request*/, bool as_json) {
  print_report(GpusReport(), as_json);
  return kDone;
}

ExitStatus run_command(const FitRequest& request, bool as_json) {
  const FitReport report = fit(request);
  print_report(report, as_json);
  return report.nothing_fits() ? kAnswerIsNo : kDone;
}

ExitStatus run_command(QuantizeRequest request, bool as_json) {
  print_report(run_long_job(quantize, request, request.source.network), as_json);
  return kDone;
}

ExitStatus run_command(CalibrateRequest request, bool as_json) {
  print_report(run_long_job(calibrate, request, request.source.network), as_json);
  return kDone;
}

ExitStatus run_command(EvalRequest request, bool as_json) {
  const EvalReport report = measure_and_show(evaluate, request, request.baseline.network, as_json);
  ExitStatus status = kDone;
  for (const Candidate& candidate : report.candidates) {
    if (!candidate.error.empty()) print_note("weigh", candidate.error);
    status = std::max(status, !candidate.error.empty() ? kBadInput
                              : candidate.passes()     ? kDone
                                                       : kAnswerIsNo);
  }
  return status;
}

ExitStatus run_command(PickRequest request, bool as_json) {
  return measure_and_show(pick, request, request.source.network, as_json).chosen ? kDone : kAnswerIsNo;
}

ExitStatus run_command(const CacheRequest& request, bool as_json) {
  print_report(manage_cache(request), as_json);
  return kDone;
}

}  // namespace weigh
