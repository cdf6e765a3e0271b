#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "cli/terminal.h"
#include "core/error.h"
#include "core/units.h"

namespace weigh {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar() : is_shown_(is_decorated(stderr)) {}

ProgressBar::~ProgressBar() { restart(); }

void ProgressBar::restart() {
  if (is_shown_) std::fputs(kClearLine, stderr);
  share_ = 0;
  start_ = Clock::now();
}

void ProgressBar::update(double share, std::uint64_t bytes) {
  const Clock::time_point now = Clock::now();
  // A share that falls belongs to the next stage of the job.
  if (share < std::exchange(share_, share)) start_ = now;
  if (!is_shown_ || share <= 0 || now - drawn_ < std::chrono::milliseconds(100)) return;
  drawn_ = now;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const auto speed = static_cast<std::uint64_t>(static_cast<double>(bytes) / seconds);
  std::fputs(fmt::format("{}{:3.0f}% |{:<30}| {}{} left", kClearLine, share * 100, bar(share, 30),
                         bytes == 0 ? "" : format_bytes(speed) + "/s, ",
                         format_duration(seconds * (1 - share) / share))
                 .c_str(),
             stderr);
}

}  // namespace weigh
