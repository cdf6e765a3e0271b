#include "app/options/call.h"

#include <utility>
#include <variant>

#include "app/options/command_line.h"
#include "app/page/page.h"
#include "base/core/error.h"

namespace weigh {
namespace {

template <typename Request, typename Report>
std::string measure(Report (*command)(const Request&), const Request& request, bool overwrite) {
  const std::string& page = request.measure.page;
  if (!page.empty()) require_place_for_page(page, overwrite);
  std::string json = to_json(command(request));
  if (!page.empty()) write_page(page, results_page(json), overwrite);
  return json;
}

std::string answer(const InspectRequest& request) { return to_json(inspect(request)); }
std::string answer(const CheckRequest& request) { return to_json(check(request)); }
std::string answer(const DiffRequest& request) { return to_json(diff(request)); }
std::string answer(const CalibrateRequest& request) { return to_json(calibrate(request)); }
std::string answer(const ProfilesRequest& request) { return to_json(list_profiles(request)); }
std::string answer(const FitRequest& request) { return to_json(fit(request)); }
std::string answer(const ViewRequest& request) {
  if (request.serves) fail_usage("only the program serves the page. Run `weigh view --serve`.");
  return to_json(view(request));
}
std::string answer(const QuantizeRequest& request) { return to_json(quantize(request)); }
std::string answer(const EvalRequest& request) { return measure(evaluate, request, request.overwrite); }
std::string answer(const PickRequest& request) { return measure(pick, request, request.overwrite); }
std::string answer(const EditRequest& request) { return to_json(edit(request)); }
std::string answer(const PublishRequest& request) {
  return measure(publish, request, request.quantize.overwrite);
}
std::string answer(const auto& /*request*/) {
  fail_usage("only the program has that command. Run it there.");
}

}  // namespace

std::string Call::run(std::vector<std::string> words) {
  const Invocation invocation = parse_command_line(std::move(words), monitor());
  return std::visit([](const auto& request) { return answer(request); }, invocation.request);
}

std::string Call::view_for_server(std::vector<std::string> words, bool names_profiles) {
  ViewRequest request = std::get<ViewRequest>(parse_command_line(std::move(words), monitor()).request);
  request.serves = true;
  request.names_profiles = names_profiles;
  return to_json(view(request));
}

TensorReport Call::read(const std::string& source, const std::string& revision, const std::string& name) {
  return read_tensor({{source, revision}, name, monitor()});
}

std::vector<ProgressEvent> Call::take_events() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(events_, {});
}

Monitor Call::monitor() {
  const auto keep = [this](const ProgressEvent& event) {
    const std::scoped_lock lock(mutex_);
    const bool supersedes = !events_.empty() && events_.back().note.empty() && event.note.empty() &&
                            events_.back().stage == event.stage;
    if (supersedes) events_.pop_back();
    events_.push_back(event);
  };
  return {.cancel = &is_cancelled_, .on_event = keep};
}

}  // namespace weigh
