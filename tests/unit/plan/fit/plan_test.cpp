#include "plan/fit/plan.h"

#include "read/source/profiles.h"
#include "support/errors.h"

namespace weigh {
namespace {

// The figures are from llama.cpp's log for this shape.
TEST(Plan, MatchesLlamaCppOnQwen3) {
  const Architecture architecture = model_from_profile(*find_profile("qwen3-0.6b")).architecture;
  const Overhead overhead = overhead_of(architecture, {1000}, {});
  EXPECT_EQ(overhead.kv_bytes, 112 * kMiB);
  EXPECT_NEAR(static_cast<double>(overhead.buffer_bytes) / kMiB, 307.77, 0.05);
  const Overhead served = overhead_of(architecture, {.context_tokens = 1000, .is_served = true}, {});
  EXPECT_NEAR(static_cast<double>(served.buffer_bytes) / kMiB, 29.02, 0.05);
}

TEST(Plan, VerdictChangesAtNineTenthsAndAtTheLimit) {
  EXPECT_EQ(verdict_for(90, 100), Verdict::kYes);
  EXPECT_EQ(verdict_for(91, 100), Verdict::kTight);
  EXPECT_EQ(verdict_for(100, 100), Verdict::kTight);
  EXPECT_EQ(verdict_for(101, 100), Verdict::kNo);
}

}  // namespace
}  // namespace weigh
