#include "read/formats/checkpoint.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/core/error.h"
#include "base/core/units.h"

namespace weigh {

std::string_view format_name(Format format) {
  switch (format) {
    case Format::kSafetensors:
      return "safetensors";
    case Format::kGguf:
      return "gguf";
    case Format::kPytorch:
      return "pytorch";
    case Format::kOnnx:
      return "onnx";
    case Format::kFormula:
      return "formula";
  }
  return {};
}

void append_shard(Checkpoint& whole, Checkpoint part) {
  const std::string& name = part.files.front().source->name();
  if (whole.files.empty()) {
    whole.format = part.format;
    whole.is_big_endian = part.is_big_endian;
    whole.metadata = std::move(part.metadata);
  } else if (part.format != whole.format) {
    fail("{} is {}, but the shards before it are {}. Download the model again.", name,
         format_name(part.format), format_name(whole.format));
  }
  if (whole.tensors.size() + part.tensors.size() > kMaxTensors) {
    fail("{} takes the model past the limit of {} tensors. Inspect one shard at a time.", name,
         format_exact(kMaxTensors));
  }
  for (StoredTensor& tensor : part.tensors) {
    tensor.file += static_cast<std::uint32_t>(whole.files.size());
    whole.tensors.push_back(std::move(tensor));
  }
  std::ranges::move(part.files, std::back_inserter(whole.files));
  whole.strides.merge(part.strides);
  std::ranges::move(part.warnings, std::back_inserter(whole.warnings));
}

void require_unique_names(const Checkpoint& checkpoint) {
  using Entry = std::pair<std::size_t, const StoredTensor*>;
  std::vector<Entry> hashed;
  hashed.reserve(checkpoint.tensors.size());
  for (const StoredTensor& tensor : checkpoint.tensors) {
    hashed.emplace_back(std::hash<std::string>()(tensor.name), &tensor);
  }
  std::ranges::sort(hashed, [](const Entry& a, const Entry& b) {
    return a.first != b.first ? a.first < b.first : a.second->name < b.second->name;
  });
  const auto twin = std::ranges::adjacent_find(hashed, [](const Entry& a, const Entry& b) {
    return a.first == b.first && a.second->name == b.second->name;
  });
  if (twin == hashed.end()) return;
  const std::string& first = checkpoint.files[twin->second->file].source->name();
  const std::string& second = checkpoint.files[std::next(twin)->second->file].source->name();
  if (first == second) fail("{} lists tensor {} twice. Download it again.", first, twin->second->name);
  fail("tensor {} is in both {} and {}. They are not shards of one model: name one file.", twin->second->name,
       first, second);
}

}  // namespace weigh
