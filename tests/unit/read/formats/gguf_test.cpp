#include "read/formats/gguf.h"

#include "base/io/memory_source.h"
#include "support/errors.h"

namespace weigh {
namespace {

Metadata sample_metadata() {
  Metadata metadata;
  metadata.set("general.architecture", MetadataValue::string("llama"));
  metadata.set("words", MetadataValue::array(std::vector<std::string>{"a", "", "вес"}));
  metadata.set("heads", MetadataValue::array(std::vector<std::int32_t>{0, 8}));
  metadata.set("epsilon", MetadataValue::f32(0.25));
  return metadata;
}

std::string sample_file() {
  std::vector<StoredTensor> tensors = {{"norm", {3}, DType::kF32}, {"matrix", {2, 64}, DType::kQ8_0}};
  GgufHeader header = write_gguf_header(sample_metadata(), tensors);
  header.bytes.resize(header.file_bytes);
  return header.bytes;
}

Checkpoint read(std::string bytes) { return read_gguf({"m", memory_source("m.gguf", std::move(bytes))}); }

TEST(Gguf, ReadsWhatItWrites) {
  const Checkpoint checkpoint = read(sample_file());
  const Metadata written = sample_metadata();
  for (const MetadataEntry& entry : written.entries())
    EXPECT_EQ(*checkpoint.metadata.find(entry.key), entry.value);
  EXPECT_EQ(checkpoint.metadata.count_or("heads", 99, 1), 8U);
  EXPECT_EQ(checkpoint.metadata.count_or("heads", 99, 2), 99U);
  ASSERT_EQ(checkpoint.tensors.size(), 2U);
  EXPECT_EQ(checkpoint.tensors[1].shape, (Shape{2, 64}));
  EXPECT_EQ(checkpoint.tensors[1].bytes, 4 * 34U);
  EXPECT_EQ(checkpoint.tensors[1].offset, checkpoint.files[0].data_offset + 32);
}

TEST(Gguf, KnowsTheNewestTypesByTheirNumbers) {
  std::vector<StoredTensor> tensors = {{"matrix", {2, 64}, DType::kF32}};
  GgufHeader header = write_gguf_header({}, tensors);
  header.bytes.resize(header.file_bytes);
  // After the name come the rank and two dimensions.
  char& type = header.bytes[header.bytes.find("matrix") + 6 + 4 + 16];
  type = 42;
  EXPECT_EQ(read(header.bytes).tensors[0].bytes, 2 * 18U);
  type = 43;
  EXPECT_EQ(read(header.bytes).tensors[0].type, DType::kF8_E4M3);
}

TEST(Gguf, EveryTruncationIsCalledOne) {
  const std::string file = sample_file();
  const StoredTensor last = read(file).tensors.back();
  for (std::size_t length = 0; length < last.offset + last.bytes; ++length) {
    EXPECT_TRUE(fails_with([&] { read(file.substr(0, length)); }, {"truncated"})) << length;
  }
}

TEST(Gguf, NoDamagedByteDoesWorseThanThrow) {
  const std::string file = sample_file();
  int refused = 0;
  for (std::size_t position = 4; position < file.size(); ++position) {
    std::string damaged = file;
    damaged[position] = '\xff';
    refused += fails_with([&] { read(damaged); }, {}) ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST(Gguf, RefusesToWriteWhatGgmlWouldNotLoad) {
  std::vector<StoredTensor> long_name = {{std::string(64, 'x'), {1}, DType::kF32}};
  EXPECT_TRUE(fails_with([&] { write_gguf_header({}, long_name); }, {"at most 63"}));
  std::vector<StoredTensor> ragged = {{"w", {2, 48}, DType::kQ8_0}};
  EXPECT_TRUE(fails_with([&] { write_gguf_header({}, ragged); }, {"tensor w"}));
}

}  // namespace
}  // namespace weigh
