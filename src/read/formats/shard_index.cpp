#include "read/formats/shard_index.h"

#include <map>
#include <unordered_set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/formats/sniff.h"
#include "read/formats/strict_json.h"

namespace weigh {
namespace {

namespace json = simdjson::ondemand;

void read_weight_map(json::object weight_map, ShardIndex& index) {
  std::map<std::string, IndexedShard, std::less<>> by_path;
  for (auto entry : weight_map) {
    const std::string_view tensor = entry.unescaped_key();
    std::string_view path = entry.value();
    if (path.starts_with("./")) path.remove_prefix(2);
    auto shard = by_path.find(path);
    if (shard == by_path.end()) shard = by_path.emplace(path, IndexedShard{std::string(path)}).first;
    shard->second.tensor_count += 1;
    shard->second.names.append(tensor).push_back('\0');
    if (++index.tensor_count > kMaxTensors) {
      fail("{} lists more than the limit of {} tensors. Inspect one shard at a time.", index.name,
           format_exact(kMaxTensors));
    }
  }
  index.shards.clear();
  for (auto& [path, shard] : by_path) index.shards.push_back(std::move(shard));
}

// Totals are written as 12, 12.0 or "12".
void read_totals(json::object metadata, ShardIndex& index) {
  for (auto entry : metadata) {
    const std::string_view key = entry.unescaped_key();
    if (key != "total_size" && key != "total_parameters") continue;
    const std::string_view token = entry.value().raw_json_token();
    const std::string digits = replace_all(trim(token), "\"", "");
    (key == "total_size" ? index.total_size : index.total_parameters) =
        parse_unsigned(split(digits, '.').front());
  }
}

// How often one kind of disagreement occurs, and where first.
struct Tally {
  std::uint64_t count = 0;
  std::string tensor;
  std::string shard;

  void add(std::string_view tensor_name, const IndexedShard& in) {
    if (count++ > 0) return;
    tensor = printable(tensor_name);
    shard = printable(in.path);
  }
  std::string others() const {
    return count > 1 ? fmt::format(" ({} such tensors)", format_exact(count)) : "";
  }
};

// Writers differ on whether headers and tied tensors count.
std::optional<std::string> check_total_size(const ShardIndex& index, const Checkpoint& checkpoint) {
  std::uint64_t stored = 0;
  std::uint64_t aliased = 0;
  std::uint64_t files = 0;
  for (const StoredTensor& tensor : checkpoint.tensors)
    (tensor.placement == Placement::kAlias ? aliased : stored) += tensor.bytes;
  for (const WeightFile& file : checkpoint.files) files += file.source->size();
  const std::uint64_t claim = index.total_size.value_or(stored);
  if (claim == stored || claim == stored + aliased || claim == files) return std::nullopt;
  return fmt::format("{} gives a total_size of {} bytes, but the tensors take {}. The headers are counted.",
                     index.name, format_exact(claim), format_exact(stored));
}

}  // namespace

ShardIndex read_shard_index(const ByteSource& source) {
  const simdjson::padded_string text = read_padded(source, {0, source.size()});
  refuse_placeholder(source, text);
  ShardIndex index{source.name()};
  try {
    json::parser parser;
    json::document document = parser.iterate(without_bom(text));
    for (auto member : document.get_object()) {
      const std::string_view key = member.unescaped_key();
      json::value value = member.value();
      if (key == "weight_map") read_weight_map(value, index);
      if (key == "metadata" && value.type() == json::json_type::object) read_totals(value, index);
    }
  } catch (const simdjson::simdjson_error& error) {
    fail("{} is not an index with a weight_map ({}). Download it again.", source.name(), error.what());
  }
  if (index.shards.empty()) fail("{} lists no tensors in a weight_map. Download it again.", source.name());
  return index;
}

std::vector<std::string> find_index_faults(const ShardIndex& index, const Checkpoint& checkpoint) {
  Tally absent;
  Tally unlisted;
  auto tensor = checkpoint.tensors.begin();
  for (std::size_t file = 0; file < index.shards.size(); ++file) {
    const IndexedShard& shard = index.shards[file];
    std::vector<std::string_view> names = split(shard.names, '\0');
    names.pop_back();
    std::unordered_set<std::string_view> unseen(names.begin(), names.end(), names.size());
    for (; tensor != checkpoint.tensors.end() && tensor->file == file; ++tensor) {
      if (unseen.erase(tensor->name) == 0) unlisted.add(tensor->name, shard);
    }
    for (const std::string_view name : names) {
      if (unseen.contains(name)) absent.add(name, shard);
    }
  }
  std::vector<std::string> faults;
  if (absent.count > 0) {
    faults.push_back(fmt::format("{} puts {} in {}, which lacks it{}. The headers are counted.", index.name,
                                 absent.tensor, absent.shard, absent.others()));
  }
  if (unlisted.count > 0) {
    faults.push_back(fmt::format("{} does not put {} in {}, which holds it{}. The headers are counted.",
                                 index.name, unlisted.tensor, unlisted.shard, unlisted.others()));
  }
  if (std::optional<std::string> fault = check_total_size(index, checkpoint))
    faults.push_back(*std::move(fault));
  return faults;
}

}  // namespace weigh
