// One line on stderr that shows how far a long job is. It stays silent in a pipe and under NO_COLOR.
#pragma once

#include <chrono>
#include <cstdint>

namespace weigh {

class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `bytes` is how much has been read, for the speed. One call at a time.
  void update(double share, std::uint64_t bytes);
  // Clears the line, for a note or another stage.
  void restart();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_shown_;
  double share_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace weigh
