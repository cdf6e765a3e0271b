// Files on a web server, read by Range.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/sizes.h"
#include "base/io/download.h"
#include "base/io/file_set.h"

namespace weigh {

// More of a file's start than this is never kept in memory.
inline constexpr std::uint64_t kMaxKeptBytes = 256 * kMiB;
// Tensor data comes in ranges of this size: the Hub refuses to send its largest files in one piece.
inline constexpr std::uint64_t kBulkRangeBytes = 8 * kMiB;

struct RemoteRequest {
  FileRequest file;
  Route route;
  std::optional<std::uint64_t> listed_size;  // for a server that does not give it
  std::string* linked_etag = nullptr;        // where to put it, if it is wanted
};

struct Server {
  std::shared_ptr<HttpClient> client;
  // Whether a refusal of the file at `path` only means that there is none.
  std::function<bool(const std::string& path, const HttpReply&)> is_missing;
  // The cause of any other refusal, and the next step.
  std::function<std::string(const HttpReply&)> explain;
};

// A file whose size is known already. Makes no request until it is read.
SourcePtr remote_file(std::shared_ptr<const Server> server, Route route, std::uint64_t size);

// As FileSet::open. From a server that ignores Range, a header is read by hanging up after it, and tensor
// data by copying the file once to the temporary folder, where it has no name and goes with its source.
std::vector<SourcePtr> open_remote_files(const std::shared_ptr<const Server>& server,
                                         std::span<const RemoteRequest> requests);

}  // namespace weigh
