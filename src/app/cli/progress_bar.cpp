#include "app/cli/progress_bar.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <mutex>
#include <utility>

#include "app/cli/terminal.h"
#include "base/core/units.h"

namespace weigh {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kClearLine = "\r\x1b[K";

// There is one terminal, and so one of these.
struct Line {
  std::mutex mutex;
  const bool is_shown = is_decorated(stderr);
  bool is_drawn = false;
  ProgressEvent latest;
  Clock::time_point start = Clock::now();
  Clock::time_point heard = start;
  Clock::time_point drawn;

  void clear() {
    if (std::exchange(is_drawn, false)) std::fputs(kClearLine, stderr);
  }

  void draw(const ProgressEvent& event) {
    const Clock::time_point now = Clock::now();
    // A stage starts where the one before it was last heard of.
    if (event.stage != latest.stage || event.done < latest.done) start = heard;
    latest = event;
    heard = now;
    const double share = event.share();
    if (!is_shown || share <= 0 || now - drawn < std::chrono::milliseconds(100)) return;
    drawn = now;
    is_drawn = true;
    const double seconds = std::chrono::duration<double>(now - start).count();
    const std::string speed =
        event.read_bytes == 0
            ? ""
            : format_bytes(static_cast<std::uint64_t>(static_cast<double>(event.read_bytes) / seconds)) +
                  "/s, ";
    const std::string left = format_duration(seconds * (1 - share) / share) + " left";
    std::fputs(fmt::format("{}{} {:3.0f}% |{:<30}| {}{}", kClearLine, stage_name(event.stage), share * 100,
                           bar(share, 30), speed, left)
                   .c_str(),
               stderr);
  }
};

Line shown_line;

}  // namespace

void show_progress(const ProgressEvent& event) {
  const std::scoped_lock lock(shown_line.mutex);
  if (event.note.empty()) return shown_line.draw(event);
  shown_line.clear();
  print_note(event.stage == Stage::kWaiting ? "waiting" : "weigh", event.note);
  if (event.stage == Stage::kWaiting) return;
  shown_line.latest = event;
  shown_line.start = shown_line.heard = Clock::now();
}

void clear_progress() {
  const std::scoped_lock lock(shown_line.mutex);
  shown_line.clear();
}

}  // namespace weigh
