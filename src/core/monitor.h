// How a long job tells of its progress, and learns that it should stop.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "core/error.h"

namespace weigh {

struct Monitor {
  // Each may be empty.
  std::function<void(const std::string& stage)> on_stage;
  std::function<void(double share)> on_share;  // of the stage
  const std::atomic<bool>* cancel = nullptr;

  void begin(const std::string& stage) const {
    if (on_stage) on_stage(stage);
  }
  void advance(std::uint64_t done, std::uint64_t total) const {
    throw_if_cancelled(cancel);
    if (on_share && total > 0) on_share(static_cast<double>(done) / static_cast<double>(total));
  }
};

}  // namespace weigh
