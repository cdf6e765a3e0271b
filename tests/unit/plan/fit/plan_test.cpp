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
  constexpr std::uint64_t kLogged = 300 * kMiB + 768 * kKiB;
  constexpr std::uint64_t kMask = sizeof(float) * 1024 * 512;  // which ggml may or may not reuse
  EXPECT_EQ(overhead.buffer_bytes, kLogged + kMask);
}

TEST(Plan, VerdictChangesAtNineTenthsAndAtTheLimit) {
  EXPECT_EQ(verdict_for(90, 100), Verdict::kYes);
  EXPECT_EQ(verdict_for(91, 100), Verdict::kTight);
  EXPECT_EQ(verdict_for(100, 100), Verdict::kTight);
  EXPECT_EQ(verdict_for(101, 100), Verdict::kNo);
}

}  // namespace
}  // namespace weigh
