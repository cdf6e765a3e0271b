#include "formats/read_checkpoint.h"

#include <algorithm>

#include "core/error.h"
#include "formats/read_file.h"
#include "formats/safetensors.h"
#include "formats/shard_index.h"
#include "formats/side_files.h"

namespace weigh {
namespace {

constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";

// Covers the header of most small models; a longer one costs a second request.
constexpr std::uint64_t kBlindHeadBytes = 48 * kKiB;

FileRequest header_request(std::string path, std::uint64_t head_bytes = kBlindHeadBytes) {
  return {std::move(path), head_bytes, safetensors_header_end};
}

std::vector<FileRequest> requests_from_index(const ByteSource& index, const std::string& folder) {
  // An entry is its name and about 85 bytes of dtype, shape and offsets.
  constexpr std::uint64_t kEntryBytes = 92;
  constexpr std::uint64_t kMetadataBytes = 256;
  std::vector<FileRequest> requests;
  for (const IndexedShard& shard : read_shard_index(index)) {
    requests.push_back(header_request(folder + shard.path,
                                      shard.name_bytes + shard.tensor_count * kEntryBytes + kMetadataBytes));
  }
  return requests;
}

// Without the usual names: every safetensors file at the top, or else a lone GGUF.
std::vector<FileRequest> requests_from_listing(FileSet& files) {
  std::vector<FileRequest> safetensors;
  std::vector<FileRequest> ggufs;
  for (const FileEntry& entry : files.list().value_or(std::vector<FileEntry>())) {
    if (!folder_of(entry.path).empty()) continue;
    if (entry.path.ends_with(".safetensors")) safetensors.push_back(header_request(entry.path));
    if (entry.path.ends_with(".gguf")) ggufs.push_back(header_request(entry.path));
  }
  if (!safetensors.empty()) return safetensors;
  if (ggufs.empty())
    fail("{} has no safetensors or GGUF file. Name the folder or file with the weights.", files.name());
  if (ggufs.size() > 1)
    fail("{} has {} GGUF files. Name one, such as {}.", files.name(), ggufs.size(), ggufs[0].path);
  return ggufs;
}

Checkpoint read_files(FileSet& files, const std::vector<FileRequest>& requests) {
  std::vector<SourcePtr> sources = files.open(requests);
  if (const auto missing = std::ranges::find(sources, nullptr); missing != sources.end()) {
    const std::string& path = requests[static_cast<std::size_t>(missing - sources.begin())].path;
    if (requests.size() == 1) fail("{} has no file {}. Check the name, or download it.", files.name(), path);
    fail("{} lacks the shard {} that its index names ({} of {} are missing). Finish the download.",
         files.name(), path, std::ranges::count(sources, nullptr), sources.size());
  }
  Checkpoint checkpoint;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    append_shard(checkpoint, read_weight_file(files, {requests[i].path, std::move(sources[i])}));
  }
  require_unique_names(checkpoint);
  return checkpoint;
}

std::vector<FileRequest> plan_requests(FileSet& files, const std::string& file, const SourcePtr& index) {
  if (index) return requests_from_index(*index, folder_of(file));
  if (!file.empty()) return {header_request(file)};
  const auto& listing = files.list();
  if (!listing || std::ranges::count(*listing, kSingleFile, &FileEntry::path) > 0)
    return {header_request(kSingleFile)};
  return requests_from_listing(files);
}

}  // namespace

Checkpoint read_checkpoint(FileSet& files, std::string_view file) {
  std::vector<std::string> paths = {folder_of(file) + "config.json"};
  if (file.empty() || file.ends_with(".index.json")) paths.emplace_back(file.empty() ? kIndexFile : file);
  std::vector<SourcePtr> small = open_whole(files, paths);
  small.resize(2);
  Checkpoint checkpoint = read_files(files, plan_requests(files, std::string(file), small[1]));
  if (checkpoint.format != Format::kGguf) checkpoint.config = read_json(small[0]);
  return checkpoint;
}

}  // namespace weigh
