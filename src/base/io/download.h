// Gets one range of a remote file, through redirects, expired signatures, rate limits and cut connections.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/byte_source.h"
#include "base/io/http_client.h"

namespace weigh {

inline constexpr const char* kLinkedEtagHeader = "x-linked-etag";

// What is known of a server that may tie a signed redirect to the Range it was asked for, as the Hub does.
// Its files are first resolved by a HEAD with no Range, until it proves to serve them itself.
enum class Signing : std::uint8_t { kUnknown, kRedirects, kServesDirectly };

// The way to one file, shared by its downloads. Once one has started, only the client's thread touches it.
struct Route {
  std::string name;  // for messages
  std::string url;
  std::shared_ptr<Signing> signing;  // one for the server; null to never send HEAD, which signed URLs refuse
  bool may_change = true;            // false for a file at a commit

  std::string resolved_url;  // where `url` led, while that works
  std::optional<std::uint64_t> size;
  std::string etag;
  std::string linked_etag;  // the Hub's word on the content, which comes with its redirect
};

struct DownloadPlan {
  Traffic traffic = Traffic::kHeader;
  ByteRange range;  // may pass the end of the file
  // Sends no Range, and keeps nothing of a file that says it is longer than `range`.
  bool whole_file = false;
  // Fetches no bytes, and stops at the first reply that has this header, even a redirect.
  std::string probe_header;
  // False to take a rate limit or a server error as the answer.
  bool wait_for_server = true;
  // False to take any failure as the answer, even the network's, when the caller has something to fall back
  // on.
  bool may_retry = true;
  // Given the range, says how long it should have been. Called once, and must not throw.
  std::function<std::uint64_t(std::string_view)> extend;
  // Takes the bytes in order, instead of memory. May throw.
  std::function<void(std::string_view)> sink;
};

struct Downloaded {
  bool ok = false;  // if not, `reply` holds the server's refusal
  HttpReply reply;  // the last one
  std::string url;  // that gave it
  std::string bytes;
  std::optional<std::uint64_t> file_size;
  bool range_ignored = false;
  std::string linked_etag;
};

// Starts at once, and is abandoned when destroyed. Waiting is safe from several threads; it throws when
// the network fails for good or the server makes no sense, and returns when the server refuses.
class Download {
 public:
  Download(HttpClient& client, std::shared_ptr<Route> route, DownloadPlan plan);
  Download(Download&&) noexcept = default;
  Download& operator=(Download&&) = delete;
  ~Download();

  Downloaded& wait() const;
  // False if the download ended with fewer than `count` bytes.
  bool wait_for_bytes(std::uint64_t count) const;

 private:
  class Task;
  std::shared_ptr<Task> task_;
};

// Runs one download to its end.
Downloaded fetch(HttpClient& client, const std::string& name, const std::string& url, DownloadPlan plan);

}  // namespace weigh
