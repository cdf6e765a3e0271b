#include "read/formats/read_shards.h"

#include <algorithm>
#include <deque>
#include <future>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/read_file.h"
#include "read/formats/safetensors.h"
#include "read/formats/weight_sets.h"

namespace weigh {
namespace {

// Covers the header of most small models; a longer one costs a second request.
constexpr std::uint64_t kBlindHeadBytes = 48 * kKiB;
constexpr std::size_t kMaxReadersAtOnce = 16;

void require_all(const FileSet& files, std::span<const FileRequest> requests,
                 std::span<const SourcePtr> sources) {
  const auto missing = std::ranges::find(sources, nullptr);
  if (missing == sources.end()) return;
  const std::string path = printable(requests[static_cast<std::size_t>(missing - sources.begin())].path);
  if (requests.size() == 1) fail("{} has no file {}. Check the name, or download it.", files.name(), path);
  fail("{} lacks the shard {} ({} of {} are missing). Finish the download.", files.name(), path,
       std::ranges::count(sources, nullptr), sources.size());
}

Checkpoint read_one(FileSet& files, const std::string& path, const SourcePtr& source) {
  Checkpoint part = read_weight_file(files, {path, source});
  source->finish_header();
  return part;
}

// A merged file keeps the keys, with a count of zero.
void require_whole_split(const Checkpoint& whole) {
  const std::uint64_t parts = whole.metadata.count_or("split.count", 0);
  if (whole.format != Format::kGguf || parts <= 1) return;
  const std::string& name = whole.files.front().source->name();
  if (parts != whole.files.size()) {
    fail(
        "{} is one of {} parts, which are found by their names. Put them together as "
        "NAME-00001-of-{:05}.gguf "
        "and so on.",
        name, parts, parts);
  }
  const std::uint64_t tensors = whole.metadata.count_or("split.tensors.count", whole.tensors.size());
  if (whole.metadata.count_or("split.no", 0) != 0 || tensors != whole.tensors.size()) {
    fail("{} is not the first of these parts: it announces {} tensors, and they hold {}. Download all again.",
         name, tensors, whole.tensors.size());
  }
}

}  // namespace

FileRequest header_request(std::string path) {
  return {std::move(path), kBlindHeadBytes, safetensors_header_end};
}

std::vector<FileRequest> shard_requests(const FileSet& files, const ShardIndex& index,
                                        const std::string& folder) {
  // An entry is its name and about 85 bytes of dtype, shape and offsets.
  constexpr std::uint64_t kEntryBytes = 92;
  constexpr std::uint64_t kMetadataBytes = 256;
  std::vector<FileRequest> requests;
  for (const IndexedShard& shard : index.shards) {
    require_inside(files, shard.path);
    requests.push_back(header_request(folder + shard.path));
    requests.back().head_bytes = shard.names.size() + shard.tensor_count * kEntryBytes + kMetadataBytes;
  }
  return requests;
}

std::vector<std::string> gguf_parts(const std::string& path) {
  constexpr std::size_t kDigits = 5;
  const std::optional<PartName> part = parse_part_name(path);
  if (!part || part->suffix != ".gguf" || part->count.size() != kDigits || part->number.size() != kDigits)
    return {path};
  std::vector<std::string> parts;
  for (std::uint64_t number = 1; number <= parse_unsigned(part->count); ++number)
    parts.push_back(fmt::format("{}{:05}-of-{}.gguf", part->prefix, number, part->count));
  return std::ranges::count(parts, path) > 0 ? parts : std::vector{path};
}

Checkpoint read_shards(FileSet& files, std::span<const FileRequest> requests,
                       std::span<const SourcePtr> sources, std::uint64_t expected_tensors) {
  require_all(files, requests, sources);
  Checkpoint whole;
  if (sources.size() == 1) {
    whole = read_one(files, requests[0].path, sources[0]);
  } else {
    whole.tensors.reserve(expected_tensors);
    // Opening fetched safetensors headers whole; other formats take more round trips, which can overlap.
    const bool waits = sources[0]->is_remote() && !requests[0].path.ends_with(".safetensors");
    std::deque<std::future<Checkpoint>> window;
    for (std::size_t next = 0; next < sources.size() || !window.empty(); window.pop_front()) {
      for (; next < sources.size() && window.size() < kMaxReadersAtOnce; ++next) {
        window.push_back(std::async(waits ? std::launch::async : std::launch::deferred, [&, next] {
          return read_one(files, requests[next].path, sources[next]);
        }));
      }
      append_shard(whole, window.front().get());
    }
  }
  require_unique_names(whole);
  require_whole_split(whole);
  return whole;
}

}  // namespace weigh
