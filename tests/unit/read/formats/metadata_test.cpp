#include "read/formats/metadata.h"

#include <gtest/gtest.h>

namespace weigh {
namespace {

TEST(Metadata, ErasingKeepsTheOrderAndTheLookupOfTheRest) {
  Metadata metadata;
  for (const char* key : {"a", "split.no", "b", "c"}) metadata.set(key, MetadataValue::string(key));
  metadata.erase_if([](std::string_view key) { return key.starts_with("split."); });
  metadata.erase("a");
  metadata.set("a", MetadataValue::string("again"));
  std::string keys;
  for (const MetadataEntry& entry : metadata.entries()) keys += entry.key;
  EXPECT_EQ(keys, "bca");
  EXPECT_EQ(metadata.text_or("c", ""), "c");
  EXPECT_EQ(metadata.find("split.no"), nullptr);
}

}  // namespace
}  // namespace weigh
