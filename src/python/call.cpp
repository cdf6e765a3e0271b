#include "python/call.h"

#include <utility>
#include <variant>

#include "core/error.h"
#include "options/command_line.h"
#include "page/page.h"

namespace weigh {
namespace {

template <typename Request, typename Report>
std::string measure(Report (*command)(const Request&), const Request& request) {
  const std::string& page = request.measure.page;
  if (!page.empty()) require_place_for_page(page, request.overwrite);
  std::string json = to_json(command(request));
  if (!page.empty()) write_page(page, results_page(json), request.overwrite);
  return json;
}

std::string answer(const InspectRequest& request) { return to_json(inspect(request)); }
std::string answer(const FitRequest& request) { return to_json(fit(request)); }
std::string answer(const ViewRequest& request) { return to_json(view(request)); }
std::string answer(const QuantizeRequest& request) { return to_json(quantize(request)); }
std::string answer(const EvalRequest& request) { return measure(evaluate, request); }
std::string answer(const PickRequest& request) { return measure(pick, request); }
std::string answer(const auto& /*request*/) {
  fail_usage("only the program has that command. Run it there.");
}

}  // namespace

std::string Call::run(std::vector<std::string> words) {
  Invocation invocation = parse_command_line(std::move(words), network());
  return std::visit(
      [this](auto& request) {
        if constexpr (requires { request.monitor; }) {
          request.monitor = monitor();
          request.run.cancel = &is_cancelled_;
          request.run.on_progress = [this](const Progress& progress) { advance(progress.share()); };
        }
        if constexpr (requires { request.on_download; })
          request.on_download = [this](double share, std::uint64_t /*bytes*/) { advance(share); };
        return answer(request);
      },
      invocation.request);
}

TensorReport Call::read(const std::string& source, const std::string& revision, const std::string& name) {
  return read_tensor({{source, revision, network()}, name, monitor()});
}

Call::Status Call::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Call::begin(const std::string& stage) {
  const std::scoped_lock lock(mutex_);
  status_ = {stage};
}

void Call::advance(double share) {
  const std::scoped_lock lock(mutex_);
  status_.share = share;
}

NetworkHooks Call::network() {
  return {[this](const std::string& notice) { begin("waiting: " + notice); },
          [this] { return is_cancelled_.load(); }};
}

Monitor Call::monitor() {
  return {[this](const std::string& stage) { begin(stage); }, [this](double share) { advance(share); },
          &is_cancelled_};
}

}  // namespace weigh
