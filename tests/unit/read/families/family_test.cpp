#include "read/families/common/family.h"

#include <gtest/gtest.h>

#include <set>

namespace weigh {
namespace {

TEST(Families, NoModelTypeIsClaimedTwice) {
  std::set<std::string_view> seen;
  for (const Family& family : all_families()) {
    EXPECT_FALSE(seen.contains(family.model_type)) << family.model_type;
    if (family.serves == nullptr) seen.insert(family.model_type);
  }
}

TEST(Families, TraitsAreFoundByEitherNameOrByPattern) {
  EXPECT_TRUE(traits_of("gpt_oss").is_released_in_mxfp4);
  EXPECT_TRUE(traits_of("gpt-oss").is_released_in_mxfp4);
  EXPECT_TRUE(traits_of("xlm-roberta").is_encoder);
  EXPECT_FALSE(traits_of("unheard_of").is_encoder);
}

}  // namespace
}  // namespace weigh
