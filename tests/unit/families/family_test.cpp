#include "families/common/family.h"

#include <gtest/gtest.h>

#include <set>

namespace weigh {
namespace {

TEST(Families, NoModelTypeIsClaimedTwice) {
  std::set<std::string_view> seen;
  for (const Family& family : all_families())
    EXPECT_TRUE(seen.insert(family.model_type).second) << family.model_type;
}

TEST(Families, TraitsAreFoundByEitherNameOrByPattern) {
  EXPECT_TRUE(traits_of("gpt_oss").is_released_in_mxfp4);
  EXPECT_TRUE(traits_of("gpt-oss").is_released_in_mxfp4);
  EXPECT_TRUE(traits_of("xlm-roberta").is_encoder);
  EXPECT_FALSE(traits_of("unheard_of").is_encoder);
  EXPECT_EQ(find_family("xlm-roberta"), nullptr);
}

}  // namespace
}  // namespace weigh
