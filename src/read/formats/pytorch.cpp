#include "read/formats/pytorch.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "read/formats/pickled_tensors.h"
#include "read/formats/side_files.h"
#include "read/formats/zip.h"

namespace weigh {
namespace {

// A pickle takes about 150 bytes a tensor.
constexpr std::uint64_t kPickleStepBytes = 64 * kKiB;

struct Contents {
  PickledTensors found;
  ZipMembers storages;  // by key; those of a legacy file are never compressed
  std::uint64_t pickle_bytes = 0;
  bool is_big_endian = false;
};

// What follows the archive's one top folder.
std::string_view inner_name(std::string_view member) { return member.substr(member.find('/') + 1); }

Contents read_zip_form(const ByteSource& source) {
  ZipMembers members = read_zip(source, [](std::string_view name) {
    return inner_name(name) == "data.pkl" || inner_name(name) == "byteorder";
  });
  Contents contents;
  SourcePtr pickle;
  for (auto& [name, member] : members) {
    const std::string_view inner = inner_name(name);
    if (inner == "byteorder") contents.is_big_endian = member.content == "big";
    if (inner == "data.pkl") {
      if (pickle) fail("{} holds two checkpoints. Unpack it and name one.", source.name());
      pickle = memory_source(source.name(), std::move(member.content));
    } else if (inner.starts_with("data/")) {
      contents.storages.emplace(inner_name(inner), member);
    }
  }
  if (!pickle)
    fail(
        "{} is a zip archive, but no PyTorch checkpoint: it has no data.pkl. Unpack it and name the model "
        "inside.",
        source.name());
  HeaderCursor cursor(*pickle, kPickleStepBytes);
  contents.found = find_pickled_tensors(read_pickle(cursor), source.name());
  contents.pickle_bytes = pickle->size();
  return contents;
}

Contents read_legacy_form(const ByteSource& source) {
  HeaderCursor cursor(source, kPickleStepBytes);
  // torch.load runs all five pickles, though only one has a reason to name a global.
  std::vector<std::string> stray_globals;
  const auto read_plain_pickle = [&] {
    Pickle pickle = read_pickle(cursor);
    for (const auto& [global, id] : pickle.globals) stray_globals.push_back(global);
    return pickle;
  };
  for (int preamble = 0; preamble < 3; ++preamble) read_plain_pickle();
  Contents contents{find_pickled_tensors(read_pickle(cursor), source.name())};
  const Pickle keys = read_plain_pickle();
  std::ranges::move(stray_globals, std::back_inserter(contents.found.other_globals));
  std::uint64_t position = contents.pickle_bytes = cursor.position();
  for (const PickleId key : keys.items(keys.root)) {
    const auto storage = contents.found.storage_bytes.find(keys.text(key));
    if (storage == contents.found.storage_bytes.end()) {
      fail("{} lists a storage that its pickle does not describe. Download it again.", source.name());
    }
    const ByteRange data{position + sizeof(std::uint64_t), storage->second};
    require_inside(source, data);
    contents.storages.emplace(storage->first, ZipMember{data, data.length});
    position = data.offset + data.length;
  }
  return contents;
}

bool is_row_by_row(const PickledTensor& tensor) {
  std::uint64_t expected = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0; expected *= tensor.shape[axis]) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != expected) return false;
  }
  return true;
}

// From its first item to its last, within its storage.
ByteRange extent(const PickledTensor& tensor) {
  if (element_count(tensor.shape) == 0) return {};
  std::uint64_t items = 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    items = checked_add(items, checked_mul(tensor.shape[axis] - 1, tensor.strides[axis]));
  }
  return {checked_mul(tensor.first_item, tensor.item_bytes), checked_mul(items, tensor.item_bytes)};
}

void place_tensors(Checkpoint& checkpoint, const Contents& contents) {
  const std::string& file_name = checkpoint.files.front().source->name();
  std::set<std::tuple<std::string_view, std::uint64_t, std::uint64_t, std::uint64_t>> seen;
  std::map<std::string_view, std::uint64_t> uses_of_name;
  for (const PickledTensor& pickled : contents.found.tensors) {
    const auto storage = contents.storages.find(pickled.storage);
    const ByteRange range = extent(pickled);
    if (storage == contents.storages.end() ||
        checked_add(range.offset, range.length) > storage->second.unpacked_bytes) {
      fail("{}: tensor {} lies outside its storage {}. The file is damaged; download it again.", file_name,
           pickled.name, pickled.storage);
    }
    const ZipMember& member = storage->second;
    StoredTensor tensor{pickled.name, pickled.shape, pickled.type, 0, member.data.offset + range.offset,
                        range.length};
    // The keys "a.b" and "a" then "b" give one name.
    if (const std::uint64_t use = ++uses_of_name[pickled.name]; use > 1)
      tensor.name += fmt::format("#{}", use);
    const bool is_dense = range.length == 0 || is_row_by_row(pickled);
    const bool is_alias =
        range.length > 0 &&
        !seen.emplace(pickled.storage, range.offset, range.length, element_count(pickled.shape)).second;
    // PyTorch counts pairs of 4-bit values.
    if (tensor.type == DType::kF4 && !tensor.shape.empty()) tensor.shape.back() *= 2;
    if (member.is_compressed) {
      tensor.offset = member.data.offset;
      tensor.bytes = std::min(tensor.bytes, member.data.length);
      tensor.placement = Placement::kOpaque;
    } else {
      tensor.placement = is_alias ? Placement::kAlias : is_dense ? Placement::kDense : Placement::kStrided;
      if (!is_dense) checkpoint.strides[tensor.name] = pickled.strides;
    }
    checkpoint.tensors.push_back(std::move(tensor));
  }
}

}  // namespace

Checkpoint read_pytorch(WeightFile file) {
  const Contents contents =
      read_head(*file.source, 2) == "PK" ? read_zip_form(*file.source) : read_legacy_form(*file.source);
  file.header_bytes = contents.pickle_bytes;
  Checkpoint checkpoint{Format::kPytorch, {std::move(file)}};
  checkpoint.is_big_endian = contents.is_big_endian;
  place_tensors(checkpoint, contents);
  if (!contents.found.other_globals.empty()) {
    checkpoint.warnings.push_back(
        fmt::format("Beyond rebuilding tensors, the pickle in {} would call {}. weigh ran none of it; load "
                    "the file elsewhere only if you trust its author.",
                    checkpoint.files.front().source->name(), join(contents.found.other_globals, ", ")));
  }
  return checkpoint;
}

}  // namespace weigh
