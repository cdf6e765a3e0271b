#include "formats/shard_index.h"

#include <map>

#include "core/error.h"
#include "formats/sniff.h"
#include "formats/strict_json.h"

namespace weigh {

std::vector<IndexedShard> read_shard_index(const ByteSource& source) {
  const simdjson::padded_string text = read_padded(source, {0, source.size()});
  refuse_placeholder(source, text);
  std::map<std::string, IndexedShard, std::less<>> by_path;
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(without_bom(text));
    for (auto entry : document["weight_map"].get_object()) {
      const std::string_view tensor = entry.unescaped_key();
      const std::string_view path = entry.value();
      auto shard = by_path.find(path);
      if (shard == by_path.end()) shard = by_path.emplace(path, IndexedShard{std::string(path)}).first;
      shard->second.tensor_count += 1;
      shard->second.name_bytes += tensor.size();
    }
  } catch (const simdjson::simdjson_error& error) {
    fail("{} is not an index with a weight_map ({}). Download it again.", source.name(), error.what());
  }
  if (by_path.empty()) fail("{} lists no tensors. Download it again.", source.name());
  std::vector<IndexedShard> shards;
  shards.reserve(by_path.size());
  for (auto& [path, shard] : by_path) shards.push_back(std::move(shard));
  return shards;
}

}  // namespace weigh
