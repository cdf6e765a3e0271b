#include "read/formats/pytorch.h"

#include "base/io/memory_source.h"
#include "read/formats/little_endian.h"
#include "support/errors.h"

namespace weigh {
namespace {

using namespace std::string_literals;

std::string times(std::string_view piece, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += piece;
  return all;
}

std::string text(std::string_view value) { return fmt::format("U{:c}{}", value.size(), value); }

std::string numbers(const Shape& values) {
  std::string tuple = "(";
  for (const std::uint64_t value : values) append_number(tuple += "\x8a\x08", value);
  return tuple + "t";
}

// A view of the file's one storage, which has 12 floats.
std::string tensor(char first, const Shape& shape, const Shape& strides, const std::string& type = "Float") {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\n" + type + "Storage\n" +
         text("0") + text("cpu") + "K\x0cNtQK" + first + numbers(shape) + numbers(strides) + "tR";
}

std::string legacy_file(const std::string& object, const std::string& version = "N") {
  const std::string keys = object.find("Storage") == std::string::npos ? "]." : "]" + text("0") + "a.";
  return "\x80\x02N." + version + ".N." + object + "." + keys + std::string(8 + 48, '\0');
}

Checkpoint read_pytorch_bytes(std::string bytes) {
  return read_pytorch({"m", memory_source("m.pt", std::move(bytes))});
}

testing::AssertionResult refuses(const std::string& object, std::string_view phrase) {
  return fails_with([&] { read_pytorch_bytes(legacy_file(object)); }, {"m.pt", phrase});
}

const std::string kViews = "}(" + text("a") + tensor(0, {3, 4}, {4, 1}) + text("tied") +
                           tensor(0, {3, 4}, {4, 1}) + text("column") + tensor(1, {3}, {4}) + "u";

TEST(Pytorch, TellsAliasesAndStridedViewsApart) {
  const Checkpoint checkpoint = read_pytorch_bytes(legacy_file(kViews));
  const std::vector<StoredTensor>& tensors = checkpoint.tensors;
  ASSERT_EQ(tensors.size(), 3U);
  EXPECT_EQ(tensors[0].placement, Placement::kDense);
  EXPECT_EQ(tensors[1].placement, Placement::kAlias);
  EXPECT_EQ(tensors[1].offset, tensors[0].offset);
  EXPECT_EQ(tensors[2].placement, Placement::kStrided);
  EXPECT_EQ(tensors[2].offset, tensors[0].offset + 4);
  EXPECT_EQ(tensors[2].bytes, 9 * 4U);
  EXPECT_EQ(checkpoint.strides.at("column"), Shape{4});
  EXPECT_TRUE(checkpoint.warnings.empty());
}

TEST(Pytorch, ReadsTheOrderedDictOfPython2) {
  const std::string pair = "](" + text("w") + tensor(0, {12}, {1}) + "e";
  EXPECT_EQ(
      read_pytorch_bytes(legacy_file("ccollections\nOrderedDict\n]" + pair + "a\x85R")).tensors.at(0).name,
      "w");
}

TEST(Pytorch, NamesGlobalsThatAreDiscardedOrLieInThePreamble) {
  const Checkpoint checkpoint =
      read_pytorch_bytes(legacy_file("(ios\nsystem\n0N", text("builtins") + text("eval") + "\x93"));
  EXPECT_NE(checkpoint.warnings.at(0).find("os.system, builtins.eval"), std::string::npos);
}

TEST(Pytorch, WalksACycleOnce) {
  EXPECT_EQ(read_pytorch_bytes(legacy_file("]q\x01(h\x01" + tensor(0, {12}, {1}) + "e")).tensors.size(), 1U);
}

TEST(Pytorch, WalksAPyramidOfSharedTuplesOnce) {
  EXPECT_EQ(read_pytorch_bytes(legacy_file(tensor(0, {12}, {1}) + times("2\x86", 200))).tensors.size(), 2U);
}

TEST(Pytorch, AllocatesNothingForALargeMemoKey) {
  EXPECT_TRUE(read_pytorch_bytes(legacy_file("Nr\xff\xff\xff\xff")).tensors.empty());
}
TEST(Pytorch, RefusesDeepNesting) { EXPECT_TRUE(refuses("N" + times("\x85", 100'000), "limit of 256")); }
TEST(Pytorch, RefusesEndlessSteps) {
  EXPECT_TRUE(refuses(times("N", 8'000'001), "limit of 8,000,000 steps"));
}
TEST(Pytorch, RefusesAnEmptyStack) { EXPECT_TRUE(refuses("N(R", "stack runs out")); }
TEST(Pytorch, RefusesAMissingMark) { EXPECT_TRUE(refuses("t", "mark is missing")); }
TEST(Pytorch, RefusesAnUnsetMemo) { EXPECT_TRUE(refuses("h\x07", "memo 7")); }
TEST(Pytorch, RefusesAnUnknownOpcode) { EXPECT_TRUE(refuses("\x82", "opcode 0x82")); }
TEST(Pytorch, RefusesItemsForANumber) { EXPECT_TRUE(refuses("K\x01NNs", "cannot hold")); }
TEST(Pytorch, RefusesALengthPastTheEnd) { EXPECT_TRUE(refuses("X\xff\xff\xff\x7f", "past the file's end")); }
TEST(Pytorch, RefusesAViewOutsideItsStorage) {
  EXPECT_TRUE(refuses(tensor(1, {12}, {1}), "outside its storage"));
}
TEST(Pytorch, RefusesANegativeSize) { EXPECT_TRUE(refuses(tensor(0, {UINT64_MAX}, {1}), "no count")); }
TEST(Pytorch, RefusesStridesOfAnotherRank) { EXPECT_TRUE(refuses(tensor(0, {3, 4}, {1}), "differ in rank")); }
TEST(Pytorch, RefusesAnUnknownStorage) {
  EXPECT_TRUE(refuses(tensor(0, {1}, {1}, "Odd"), "torch.OddStorage"));
}

TEST(Pytorch, RefusesAZipWithoutItsEnd) {
  EXPECT_TRUE(fails_with([] { read_pytorch_bytes("PK\x03\x04" + std::string(500, 'x')); },
                         {"truncated", "no directory"}));
}

TEST(Pytorch, EveryTruncationIsCalledOne) {
  const std::string file = legacy_file(kViews);
  for (std::size_t length = 0; length < file.size(); ++length) {
    EXPECT_TRUE(fails_with([&] { read_pytorch_bytes(file.substr(0, length)); }, {"truncated"})) << length;
  }
}

TEST(Pytorch, NoDamagedByteDoesWorseThanThrow) {
  const std::string file = legacy_file(kViews);
  int refused = 0;
  for (std::size_t position = 0; position < file.size(); ++position) {
    for (const char opcode : "\xff(012NQRabesu\x85"s) {
      std::string damaged = file;
      damaged[position] = opcode;
      refused += fails_with([&] { read_pytorch_bytes(damaged); }, {}) ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace weigh
