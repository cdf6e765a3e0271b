#include "app/server/jobs.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>

#include "app/report/json_output.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

constexpr std::ptrdiff_t kMostRunning = 32;
constexpr std::size_t kMostKept = 64;
constexpr std::chrono::milliseconds kWaitForEnd{50};

}  // namespace

struct Jobs::Job {
  Call call;
  bool writes = false;
  ProgressEvent progress;
  std::shared_future<std::string> result;  // last, since its end waits for the work

  bool is_running(std::chrono::milliseconds wait = {}) const {
    return result.wait_for(wait) != std::future_status::ready;
  }
};

Jobs::~Jobs() {
  for (const auto& [number, job] : jobs_) job->call.cancel();
}

std::uint64_t Jobs::start(JobOrder order) {
  const std::scoped_lock lock(mutex_);
  if (order.writes && writer() != 0) fail_usage("a quant is being written. Wait for it, or cancel it.");
  if (std::ranges::count_if(jobs_, [](const auto& entry) { return entry.second->is_running(); }) >=
      kMostRunning)
    fail_usage("{} requests are under way. Wait for one, or cancel it.", kMostRunning);
  // The oldest goes first, but the report of a written quant only after all others.
  if (jobs_.size() >= kMostKept)
    jobs_.erase(std::ranges::min_element(jobs_, {}, [](const auto& entry) {
      return std::pair(entry.second->is_running(), entry.second->writes);
    }));
  const auto job = std::make_shared<Job>();
  job->writes = order.writes;
  job->result = std::async(std::launch::async, std::move(order.work), std::ref(job->call));
  jobs_[++last_number_] = job;
  return last_number_;
}

std::uint64_t Jobs::writer() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [number, job] : jobs_) {
    if (job->writes && job->is_running()) return number;
  }
  return 0;
}

void Jobs::cancel(std::uint64_t number) { find(number)->call.cancel(); }

std::string Jobs::state_json(std::uint64_t number) {
  const std::shared_ptr<Job> job = find(number);
  Json::Value root;
  if (job->is_running(kWaitForEnd)) {
    const std::scoped_lock lock(mutex_);
    ProgressEvent& latest = job->progress;
    for (ProgressEvent& event : job->call.take_events()) {
      if (event.note.empty() && event.stage == latest.stage) event.note = latest.note;
      latest = std::move(event);
    }
    root["state"] = "running";
    root["stage"] = json(stage_name(latest.stage));
    root["done"] = json(latest.done);
    root["total"] = json(latest.total);
    root["note"] = printable(latest.note);
    return finish_json(std::move(root), {});
  }
  try {
    return fmt::format(R"({{"state": "done", "result": {}}})", job->result.get());
  } catch (const std::exception& error) {
    root["state"] = job->call.is_cancelled() ? "cancelled" : "failed";
    root["error"] = printable(error.what());
    return finish_json(std::move(root), {});
  }
}

std::shared_ptr<Jobs::Job> Jobs::find(std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = jobs_.find(number);
  if (found == jobs_.end()) fail_usage("there is no job {}. Start it again.", number);
  return found->second;
}

}  // namespace weigh
