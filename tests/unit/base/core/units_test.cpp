#include "base/core/units.h"

#include "base/core/sizes.h"
#include "support/errors.h"

namespace weigh {
namespace {

TEST(Units, ShortensToThreeDigits) {
  EXPECT_EQ(format_count(2'419'804'697'984), "2.42T");
  EXPECT_EQ(format_count(999'600), "1.00M");
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_bytes(16'381'470'720), "16.4 GB");
  EXPECT_EQ(format_binary_bytes(16'381'470'720), "15.3 GiB");
  EXPECT_EQ(format_exact(16'381'470'720), "16,381,470,720");
  EXPECT_EQ(format_duration(200), "3 min 20 s");
}

TEST(Units, TellsDecimalFromBinary) {
  EXPECT_EQ(parse_memory("24"), 24 * kGiB);
  EXPECT_EQ(parse_memory("24G"), 24 * kGiB);
  EXPECT_EQ(parse_memory(" 24 gb"), 24'000'000'000U);
  EXPECT_EQ(parse_size("4.2GB"), 4'200'000'000U);
  EXPECT_EQ(parse_tokens("32k"), 32'768U);
  EXPECT_EQ(parse_tokens("32,000"), 32'000U);
  EXPECT_EQ(parse_count("2.4t"), 2'400'000'000'000U);
}

TEST(Units, RefusesWhatIsAmbiguousOrAbsurd) {
  for (const char* text : {"", "7,5GB", "0", "-1", "1e9", "24 apples", "1.2.3", "99999999TiB"}) {
    EXPECT_TRUE(fails_with([&] { parse_memory(text); }, {"cannot read", "24GiB"})) << text;
  }
  EXPECT_TRUE(fails_with([] { parse_size("4"); }, {"with a unit"}));
  EXPECT_TRUE(fails_with([] { parse_tokens("32.768"); }, {"32k"}));
}

TEST(Sizes, OverflowThrows) {
  EXPECT_TRUE(fails_with([] { element_count({1ULL << 32, 1ULL << 32}); }, {"overflows"}));
  EXPECT_EQ(element_count({}), 1U);
}

}  // namespace
}  // namespace weigh
