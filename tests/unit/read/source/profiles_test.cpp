#include "read/source/profiles.h"

#include <gtest/gtest.h>

#include "read/model/census.h"
#include "read/model/model.h"

namespace weigh {
namespace {

TEST(Profiles, Qwen3MatchesItsHeaders) {
  const Model model = model_from_profile(*find_profile("Qwen3-8B"));
  EXPECT_EQ(model.weights.size(), 399U);
  EXPECT_EQ(take_census(model).bytes, 16'381'470'720U);
}

}  // namespace
}  // namespace weigh
