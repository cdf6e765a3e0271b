#include "read/formats/read_file.h"

#include "base/io/local_folder.h"
#include "base/io/memory_source.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

using namespace std::string_literals;

class ReadFile : public testing::Test {
 protected:
  Checkpoint read(std::string bytes) {
    return read_weight_file(*local_folder(folder.path()), {"m", memory_source("m", std::move(bytes))});
  }
  testing::AssertionResult refuses(const std::string& bytes, std::string_view phrase) {
    return fails_with([&] { read(bytes); }, {phrase});
  }

  ScratchFolder folder;
};

// A delimited protobuf field.
std::string field(int number, const std::string& payload) {
  std::string bytes(1, static_cast<char>(number << 3 | 2));
  std::size_t length = payload.size();
  for (; length > 127; length >>= 7) bytes += static_cast<char>(length | 128);
  return bytes + static_cast<char>(length) + payload;
}

std::string model(const std::string& graph) { return "\x08\x08" + field(2, "a test") + field(7, graph); }
// Floats of shape [2, 3].
std::string initializer(const std::string& data) {
  return field(5, "\x08\x02\x08\x03\x10\x01" + field(8, "w") + data);
}
std::string branch(const std::string& graph) { return field(1, field(5, field(6, graph))); }

std::string external(const std::string& location) {
  return initializer(field(13, field(1, "location") + field(2, location)) +
                     field(13, field(1, "offset") + field(2, "8")) + "\x70\x01");
}

const std::string kInline = initializer(field(9, std::string(24, 'v')));

TEST_F(ReadFile, FindsOnnxInitializersInSubgraphs) {
  const std::string file = model(branch(kInline) + kInline);
  const Checkpoint checkpoint = read(file);
  ASSERT_EQ(checkpoint.tensors.size(), 2U);
  EXPECT_EQ(checkpoint.tensors[0].shape, (Shape{2, 3}));
  EXPECT_EQ(checkpoint.tensors[0].offset, file.find("vvv"));
  EXPECT_EQ(checkpoint.tensors[1].name, "w#2");
}

TEST_F(ReadFile, OpensOnnxExternalData) {
  folder.write("data", std::string(32, 'v'));
  const Checkpoint checkpoint = read(model(external("data") + external("./data")));
  ASSERT_EQ(checkpoint.files.size(), 2U);
  EXPECT_EQ(checkpoint.tensors.at(0).file, 1U);
  EXPECT_EQ(checkpoint.tensors.at(0).offset, 8U);
  EXPECT_EQ(checkpoint.tensors.at(0).bytes, 24U);
  EXPECT_EQ(checkpoint.tensors.at(1).placement, Placement::kAlias);
}

TEST_F(ReadFile, RefusesShortExternalData) {
  folder.write("data", std::string(31, 'v'));
  EXPECT_TRUE(refuses(model(external("data")), "data is truncated"));
}

TEST_F(ReadFile, RefusesMissingExternalData) {
  EXPECT_TRUE(refuses(model(external("data")), "data, which is missing"));
}
TEST_F(ReadFile, RefusesExternalDataOutsideTheFolder) {
  EXPECT_TRUE(refuses(model(external("../data")), "outside"));
}
TEST_F(ReadFile, RefusesOnnxDataOfAnotherSize) {
  EXPECT_TRUE(refuses(model(initializer(field(9, "v"))), "needs 24"));
}

TEST_F(ReadFile, RefusesDeepOnnxGraphs) {
  std::string graph = kInline;
  for (int depth = 0; depth < 65; ++depth) graph = branch(graph);
  EXPECT_TRUE(refuses(model(graph), "limit of 64"));
}

TEST_F(ReadFile, EveryOnnxTruncationIsCalledOne) {
  const std::string file = model(kInline);
  for (std::size_t length = 1; length < file.size(); ++length)
    EXPECT_TRUE(refuses(file.substr(0, length), "truncated")) << length;
}

TEST_F(ReadFile, NamesALegacyImatrix) {
  EXPECT_TRUE(refuses("\x07\0\0\0\x13\0\0\0blk.0.attn_q.weight\x01\0\0\0"s,
                      "importance matrix in the legacy form, for 7"));
}

// Two arrays and a [2, 3] tensor, with lengths of `width` bytes.
std::string gguf(std::uint32_t version, std::size_t width, bool is_big_endian) {
  std::string file = "GGUF";
  const auto put = [&](std::size_t bytes, std::initializer_list<std::uint64_t> numbers) {
    for (const std::uint64_t number : numbers) {
      for (std::size_t i = 0; i < bytes; ++i)
        file += static_cast<char>(number >> 8 * (is_big_endian ? bytes - 1 - i : i));
    }
  };
  const auto put_text = [&](std::string_view text) {
    put(width, {text.size()});
    file += text;
  };
  put(4, {version});
  put(width, {1, 2});
  put_text("words");
  put(4, {9, 8});
  put(width, {2});
  put_text("a");
  put_text("bc");
  put_text("heads");
  put(4, {9, 5});
  put(width, {2});
  put(4, {1, 258});
  put_text("w");
  put(4, {2});
  put(width, {3, 2});
  put(4, {1});
  put(8, {0});
  return file + std::string(64, '\0');
}

TEST_F(ReadFile, EveryGgufVersionAndByteOrderGivesTheSame) {
  for (const std::uint32_t version : {1, 2, 3}) {
    for (const bool is_big_endian : {false, true}) {
      const Checkpoint checkpoint = read(gguf(version, version == 1 ? 4 : 8, is_big_endian));
      EXPECT_EQ(checkpoint.is_big_endian, is_big_endian);
      EXPECT_EQ(*checkpoint.metadata.find("words"),
                MetadataValue::array(std::vector<std::string>{"a", "bc"}));
      EXPECT_EQ(*checkpoint.metadata.find("heads"), MetadataValue::array(std::vector<std::int32_t>{1, 258}));
      EXPECT_EQ(checkpoint.tensors.at(0).shape, (Shape{2, 3}));
      EXPECT_EQ(checkpoint.tensors.at(0).type, DType::kF16);
    }
  }
}

TEST_F(ReadFile, RefusesAFutureGguf) { EXPECT_TRUE(refuses(gguf(4, 8, false), "version 4")); }

}  // namespace
}  // namespace weigh
