#include "read/formats/safetensors.h"

#include "base/io/memory_source.h"
#include "read/formats/little_endian.h"
#include "read/formats/sniff.h"
#include "support/errors.h"

namespace weigh {
namespace {

Checkpoint read(std::string_view header, std::size_t data_bytes) {
  std::string bytes;
  append_string(bytes, header);
  bytes.append(data_bytes, '\0');
  Checkpoint checkpoint = read_safetensors({"m", memory_source("m.safetensors", bytes)});
  require_unique_names(checkpoint);
  return checkpoint;
}

std::string entry(std::string_view name, std::string_view shape, int begin, int end,
                  std::string_view type = "F16") {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name, type, shape, begin,
                     end);
}

TEST(Safetensors, OrdersTensorsByOffset) {
  const std::string header = R"({"__metadata__":{"format":"pt"},)" + entry("b", "[]", 12, 14) + "," +
                             entry("a", "[2,3]", 0, 12) + "," + entry("none", "[0]", 12, 12) + "}  \n";
  const Checkpoint checkpoint = read(header, 14);
  ASSERT_EQ(checkpoint.tensors.size(), 3U);
  EXPECT_EQ(checkpoint.tensors[0].shape, (Shape{2, 3}));
  EXPECT_EQ(checkpoint.tensors[2].name, "b");
  EXPECT_EQ(checkpoint.tensors[2].offset, 8 + header.size() + 12);
  EXPECT_EQ(checkpoint.metadata.text_or("format", ""), "pt");
}

TEST(Safetensors, SizesAnUnknownTypeFromItsOffsets) {
  const Checkpoint checkpoint = read("{" + entry("a", "[8]", 0, 3, "F3") + "}", 3);
  EXPECT_EQ(checkpoint.tensors[0].bytes, 3U);
  EXPECT_EQ(checkpoint.warnings.size(), 1U);
}

TEST(Safetensors, RefusesDataThatTheHeaderDoesNotTile) {
  const std::string one = entry("a", "[2]", 0, 4);
  EXPECT_TRUE(fails_with([&] { read("{" + one + "}", 3); }, {"truncated", "Download it again"}));
  EXPECT_TRUE(fails_with([&] { read("{" + one + "}", 5); }, {"1 bytes after"}));
  EXPECT_TRUE(fails_with([&] { read("{" + one + "," + entry("b", "[2]", 2, 6) + "}", 6); }, {"b overlaps"}));
  EXPECT_TRUE(fails_with([&] { read("{" + one + "," + entry("b", "[2]", 6, 10) + "}", 10); }, {"gap of 2"}));
  EXPECT_TRUE(fails_with([&] { read("{" + one + "," + entry("a", "[2]", 4, 8) + "}", 8); }, {"a twice"}));
}

TEST(Safetensors, RefusesImpossibleEntries) {
  EXPECT_TRUE(fails_with([] { read("{" + entry("a", "[3]", 0, 4) + "}", 4); }, {"takes 6 bytes"}));
  EXPECT_TRUE(fails_with([] { read("{" + entry("a", "[4294967296,4294967296]", 0, 0) + "}", 0); },
                         {"impossible shape"}));
  EXPECT_TRUE(fails_with([] { read("{" + entry("a", "[1.0]", 0, 2) + "}", 2); }, {"not valid", "near a"}));
  EXPECT_TRUE(fails_with([] { read("{" + entry("a", "[3]", 0, 2, "F4") + "}", 2); }, {"whole bytes"}));
  EXPECT_TRUE(fails_with([] { read(R"({"a":{"dtype":"F16"}})", 0); }, {"lacks"}));
  EXPECT_TRUE(fails_with([] { read("{} {}", 0); }, {"not valid"}));
}

TEST(Sniff, SaysWhatAForeignFileIs) {
  const auto sniff = [](const char* bytes) { return [bytes] { sniff_format(*memory_source("m", bytes)); }; };
  EXPECT_TRUE(
      fails_with(sniff("version https://git-lfs.github.com/spec/v1\n"), {"Git LFS pointer", "git lfs pull"}));
  EXPECT_TRUE(fails_with(sniff("\n<!DOCTYPE html><html>"), {"web page"}));
  EXPECT_TRUE(fails_with(sniff(""), {"empty"}));
  EXPECT_TRUE(fails_with(sniff("\x89PNG and so on"), {"\\x89PNG"}));
}

}  // namespace
}  // namespace weigh
