#include "write/convert/workers.h"

#include <atomic>
#include <exception>
#include <future>
#include <mutex>
#include <system_error>
#include <vector>

namespace weigh {

void run_tasks(int threads, const std::function<Task()>& next) {
  std::mutex turn;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto take = [&] {
    const std::scoped_lock lock(turn);
    return has_failed ? Task() : next();
  };
  const auto work = [&] {
    try {
      while (const Task task = take()) task();
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::future<void>> others;
  try {
    for (int i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, work));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads write the same bytes
  }
  work();
  for (const std::future<void>& other : others) other.wait();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weigh
