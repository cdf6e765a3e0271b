#include "read/chat/limited_worker.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <span>

#include "base/core/error.h"

namespace weigh {
namespace {

constexpr std::chrono::microseconds kStoreOfTime = std::chrono::seconds(5);
constexpr std::int64_t kMostWorkerMiB = 512;
constexpr int kTickMicroseconds = 10'000;
// Two minutes, for an answer that waits for a lock which another thread held at the fork.
constexpr int kMostTicks = 12'000;
constexpr int kOutOfTime = 3;
constexpr int kOutOfMemory = 4;

struct QuestionHead {
  std::uint64_t bytes;
  std::int64_t allowance;  // in microseconds
};

// Only the worker sets these, for its signal handler.
std::atomic<std::int64_t> last_microsecond;
std::atomic<std::int64_t> most_mib;
std::atomic<int> ticks_of_answer;  // zero between answers

std::int64_t microseconds_used() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * 1'000'000 + used.tv_nsec / 1000;
}

std::int64_t peak_mib() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss >> 20;
#else
  return usage.ru_maxrss >> 10;
#endif
}

// RLIMIT_AS would be simpler, but macOS ignores it.
void enforce_limits(int /*signal*/) {
  if (ticks_of_answer == 0) return;
  if (++ticks_of_answer > kMostTicks || microseconds_used() > last_microsecond) ::_exit(kOutOfTime);
  if (peak_mib() > most_mib) ::_exit(kOutOfMemory);
}

void start_ticking() {
  const rlimit none{};
  ::setrlimit(RLIMIT_CORE, &none);
  last_microsecond = microseconds_used() + kStoreOfTime.count();
  most_mib = peak_mib() + kMostWorkerMiB;
  struct sigaction action{};
  action.sa_handler = enforce_limits;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGALRM, &action, nullptr);
  const itimerval timer{{0, kTickMicroseconds}, {0, kTickMicroseconds}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void answer_questions(const LimitedWorker::Work& work, int channel) {
  std::FILE* input = ::fdopen(channel, "r");
  std::FILE* output = ::fdopen(::dup(channel), "w");
  if (input == nullptr || output == nullptr) ::_exit(1);
  start_ticking();
  for (QuestionHead head{}; std::fread(&head, sizeof head, 1, input) == 1;) {
    std::string question(head.bytes, '\0');
    if (std::fread(question.data(), 1, question.size(), input) != question.size()) break;
    last_microsecond =
        std::min<std::int64_t>(last_microsecond + head.allowance, microseconds_used() + kStoreOfTime.count());
    ticks_of_answer = 1;
    const std::string answer = work(question);
    ticks_of_answer = 0;
    const std::uint64_t bytes = answer.size();
    std::fwrite(&bytes, sizeof bytes, 1, output);
    std::fwrite(answer.data(), 1, answer.size(), output);
    if (std::fflush(output) != 0) break;
  }
  ::_exit(0);
}

}  // namespace

LimitedWorker::LimitedWorker(const Work& work, const std::atomic<bool>* cancel)
    : cancel_(cancel), process_([&](int channel) { answer_questions(work, channel); }) {}

std::string LimitedWorker::ask(std::string_view question, std::chrono::microseconds allowance) {
  const QuestionHead head{question.size(), allowance.count()};
  std::uint64_t bytes = 0;
  if (process_.write(std::as_bytes(std::span(&head, 1))) &&
      process_.write(std::as_bytes(std::span(question))) &&
      process_.read(std::as_writable_bytes(std::span(&bytes, 1)), cancel_)) {
    std::string answer(bytes, '\0');
    if (process_.read(std::as_writable_bytes(std::span(answer)), cancel_)) return answer;
  }
  const std::string end = process_.wait();
  if (end == fmt::format("exit status {}", kOutOfTime)) fail("it runs too long");
  if (end == fmt::format("exit status {}", kOutOfMemory))
    fail("it takes over {} MiB of memory", kMostWorkerMiB);
  fail("it ends its process with {}", end.empty() ? "no answer" : end);
}

}  // namespace weigh
