#include "run/calibrate/probe_text.h"

#include <gtest/gtest.h>

#include <numeric>
#include <set>

namespace weigh {
namespace {

// No token comes twice, and those of the held-out windows come last.
Calibration numbered(std::size_t fitted, std::size_t held_out, std::size_t length) {
  Calibration calibration{.held_out = held_out};
  for (std::size_t i = 0; i < fitted + held_out; ++i) {
    Window& window = calibration.sequence.emplace_back(length);
    std::iota(window.begin(), window.end(), static_cast<int>(i * length));
    if (i < fitted) calibration.windows.push_back(window);
  }
  return calibration;
}

ProbeText text_for(const Calibration& calibration, std::string_view effort, ProbeUse use) {
  return probe_text(calibration, find_effort(effort), use, {});
}

TEST(ProbeText, OfASequenceIsWholeHeldOutWindowsThatTheContestDoesNotShare) {
  const Calibration calibration = numbered(240, 16, 512);
  std::set<Window> unused(calibration.sequence.end() - 16, calibration.sequence.end());
  for (const ProbeUse use : {ProbeUse::kSensitivity, ProbeUse::kContest}) {
    const ProbeText text = text_for(calibration, "normal", use);
    ASSERT_EQ(text.windows.size(), 8);
    EXPECT_EQ(text.first_scored(0), 256);
    for (const Window& window : text.windows) EXPECT_EQ(unused.erase(window), 1);
  }
}

TEST(ProbeText, IsNeverEmpty) {
  const Calibration calibration = numbered(1, 0, 40);
  for (const Effort& effort : efforts()) {
    for (const ProbeUse use : {ProbeUse::kSensitivity, ProbeUse::kContest}) {
      const ProbeText text = text_for(calibration, effort.name, use);
      EXPECT_EQ(text.windows, calibration.windows);
      EXPECT_LT(text.first_scored(0), 39);
    }
  }
}

TEST(ProbeText, AtFastEffortIsOneWindowOfShortExcerpts) {
  const ProbeText text = text_for(numbered(24, 0, 256), "fast", ProbeUse::kSensitivity);
  ASSERT_EQ(text.windows.size(), 1);
  std::set<int> origins;
  for (const int token : text.windows.front()) origins.insert(token / 256);
  EXPECT_EQ(origins.size(), 3);
  EXPECT_EQ(text.first_scored(0), 8);
}

}  // namespace
}  // namespace weigh
