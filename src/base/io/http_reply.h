// What a server answered, and whether to ask again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace weigh {

enum class NetworkFault : std::uint8_t {
  kNone,
  kUnreachable,  // no connection was made
  kUntrusted,    // the certificate was refused
  kBroken,       // the connection was cut, or went silent
};

// An error page is read for its reason, and so that its connection can be used again.
inline constexpr std::uint64_t kMaxErrorPageBytes = 65536;

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string origin;                          // who was asked
  NetworkFault fault = NetworkFault::kNone;
  std::string fault_text;
  bool is_trickle = false;  // we hung up, since next to nothing arrived
  std::string error_page;   // the start of a refusal's body

  std::string header(const std::string& name) const;  // empty when absent
  bool is_success() const { return status == 200 || status == 206; }
  bool is_redirect() const {
    return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
  }
};

// The part of a file that a reply's body holds.
struct BodyExtent {
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> file_size;
};

// Empty when a partial reply does not say which part it is.
std::optional<BodyExtent> body_extent(const HttpReply& reply);

// The target of the Link header's rel="next"; empty on the last page.
std::string next_page(const HttpReply& reply);

inline constexpr int kMaxRetries = 5;
// The Hub counts requests in windows of five minutes.
inline constexpr std::uint64_t kMaxWaitSeconds = 330;

// True for a status that says "not now" rather than "no".
bool is_transient(int status);

// Seconds to wait before trying again, after `retries` earlier retries: what the server asks, else 1, 2, 4,
// 8, 8.
std::uint64_t retry_delay_seconds(const HttpReply& reply, int retries);

// " The server says: ...", from a header or the body; empty if it gives no reason. Addresses, which may be
// signed, and `secret` are left out.
std::string quote_server(const HttpReply& reply, std::string_view secret = {});

// The cause of a failed request and the next step, for any server.
std::string describe_failure(const HttpReply& reply);

}  // namespace weigh
