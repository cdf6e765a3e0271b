#include "read/formats/imatrix.h"

#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/error.h"
#include "read/formats/checkpoint.h"
#include "read/formats/gguf.h"
#include "read/formats/little_endian.h"
#include "read/formats/metadata.h"
#include "read/formats/side_files.h"
#include "read/formats/sniff.h"

namespace weigh {
namespace {

[[noreturn]] void not_an_imatrix(const ByteSource& source) {
  fail("{} is not a whole importance matrix. Make one with llama-imatrix, or download it again.",
       source.name());
}

Imatrix read_gguf_form(const SourcePtr& source) {
  constexpr std::string_view kSums = ".in_sum2";
  const Checkpoint checkpoint = read_gguf({"", source});
  Imatrix imatrix{source};
  for (const StoredTensor& tensor : checkpoint.tensors) {
    if (!tensor.name.ends_with(kSums)) continue;
    if (tensor.type != DType::kF32 || checkpoint.is_big_endian) not_an_imatrix(*source);
    imatrix.entries[tensor.name.substr(0, tensor.name.size() - kSums.size())] = {tensor.offset, tensor.bytes};
  }
  if (const MetadataValue* datasets = checkpoint.metadata.find("imatrix.datasets")) {
    if (const std::vector<std::string_view> names = datasets->strings(); !names.empty())
      imatrix.dataset = names[0];
  }
  imatrix.chunks = checkpoint.metadata.count_or("imatrix.chunk_count", 0);
  return imatrix;
}

Imatrix read_legacy_form(const SourcePtr& source) {
  constexpr std::uint64_t kMaxNameBytes = 4096;
  std::uint64_t position = 0;
  const auto skip = [&](std::uint64_t length) {
    if (length > source->size() - position) not_an_imatrix(*source);
    position += length;
    return ByteRange{position - length, length};
  };
  const auto take = [&](std::uint64_t length) {
    if (length > kMaxNameBytes) not_an_imatrix(*source);
    std::string bytes(length, '\0');
    source->read(skip(length).offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  };
  const auto take_count = [&] { return std::uint64_t{load_number<std::uint32_t>(take(4))}; };

  Imatrix imatrix{source};
  const std::uint64_t entries = take_count();
  if (entries > kMaxTensors) not_an_imatrix(*source);
  for (std::uint64_t entry = 0; entry < entries; ++entry) {
    const std::string name = take(take_count());
    take_count();  // the calls scale all of an entry's values alike
    imatrix.entries[name] = skip(take_count() * sizeof(float));
  }
  if (position < source->size()) imatrix.chunks = take_count();
  if (position < source->size()) imatrix.dataset = take(take_count());
  return imatrix;
}

}  // namespace

Imatrix read_imatrix(const SourcePtr& source) {
  const std::string head = read_head(*source, 64);
  refuse_placeholder(*source, head);
  Imatrix imatrix = head.starts_with("GGUF") ? read_gguf_form(source) : read_legacy_form(source);
  if (imatrix.entries.empty()) not_an_imatrix(*source);
  return imatrix;
}

std::string imatrix_bytes(const std::map<std::string, InputSums>& weights, const std::string& dataset,
                          std::uint64_t chunks, std::uint64_t chunk_tokens) {
  Metadata metadata;
  metadata.set("general.type", MetadataValue::string("imatrix"));
  metadata.set("imatrix.datasets", MetadataValue::array(std::span(&dataset, 1)));
  metadata.set("imatrix.chunk_count", MetadataValue::u32(static_cast<std::uint32_t>(chunks)));
  metadata.set("imatrix.chunk_size", MetadataValue::u32(static_cast<std::uint32_t>(chunk_tokens)));
  std::vector<StoredTensor> tensors;
  std::vector<const float*> data;
  for (const auto& [name, sums] : weights) {
    tensors.push_back(
        {name + ".in_sum2", {sums.counts.size(), sums.squares.size() / sums.counts.size()}, DType::kF32});
    tensors.push_back({name + ".counts", {sums.counts.size(), 1}, DType::kF32});
    data.insert(data.end(), {sums.squares.data(), sums.counts.data()});
  }
  GgufHeader header = write_gguf_header(metadata, tensors);
  header.bytes.resize(header.file_bytes);
  for (std::size_t i = 0; i < tensors.size(); ++i)
    std::memcpy(&header.bytes[tensors[i].offset], data[i], tensors[i].bytes);
  return std::move(header.bytes);
}

}  // namespace weigh
