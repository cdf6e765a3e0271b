#include "cli/commands.h"

#include "cli/interrupt.h"
#include "cli/progress_bar.h"
#include "cli/render.h"
#include "cli/terminal.h"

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

QuantizeReport quantize_with_progress(QuantizeRequest request) {
  ProgressBar bar;
  request.run.cancel = catch_interrupts();
  request.source.network.cancelled = [flag = request.run.cancel] { return flag->load(); };
  request.run.on_progress = [&](const Progress& progress) {
    bar.update(static_cast<double>(progress.done_values) / static_cast<double>(progress.total_values),
               progress.read_bytes);
  };
  request.on_download = [&](double share, std::uint64_t bytes) { bar.update(share, bytes); };
  return quantize(request);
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
  print_report(quantize_with_progress(std::move(request)), as_json);
  return kDone;
}

}  // namespace weigh
