// Runs many HTTP requests at once on one background thread, over connections that it reuses.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/file_set.h"
#include "base/io/http_reply.h"
#include "base/io/network_hooks.h"

namespace weigh {

inline constexpr int kMaxRequestsPerHost = 64;
inline constexpr int kMaxBulkRequestsPerHost = 16;  // more would only delay the first bytes needed

struct HttpSettings {
  std::string token;
  std::vector<std::string> token_origins;  // no other server sees the token
  // How long a server may stay silent.
  std::chrono::seconds metadata_timeout{10};
  std::chrono::seconds download_timeout{10};
  NetworkHooks hooks;
  bool reaches_loopback_directly = false;  // whatever proxy is set
  // How long an outage is waited out, once tensor data has been asked for and so a long job has begun.
  std::chrono::seconds patience{600};
};

enum class Traffic : std::uint8_t {
  kMetadata,  // listings and revisions
  kHeader,    // the small parts of files
  kBulk,      // tensor data
};

struct HttpRequest {
  bool head = false;
  std::string range;      // "0-99"; empty for the whole file
  std::string json_body;  // makes it a POST
};

// A job that takes one or more requests. The client follows no redirect and repeats nothing by itself.
// Every method runs on the client's thread and must not throw.
class HttpTask {
 public:
  virtual ~HttpTask() = default;

  virtual Traffic traffic() const = 0;
  // Asked when the task joins the queue, and `request` when its turn comes.
  virtual std::string url() = 0;
  virtual HttpRequest request() = 0;
  // Returns false to hang up, which is not a fault.
  virtual bool on_body(const HttpReply& reply, std::string_view bytes) = 0;
  // Returns how long to wait before the next request, or nothing when the task is over.
  virtual std::optional<std::chrono::seconds> on_reply(const HttpReply& reply) = 0;

  virtual bool abandoned() const = 0;
  // The task is dropped before its end.
  virtual void on_cancel() = 0;
};

// Safe to use from any thread. Proxies and CA bundles come from the usual environment variables.
class HttpClient {
 public:
  explicit HttpClient(HttpSettings settings);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Tasks for one host start in order. A task must not own the client.
  void submit(std::shared_ptr<HttpTask> task);
  Transfer transfer() const;
  const HttpSettings& settings() const;

  // Only for tasks, on the client's thread.
  bool has_answered(const std::string& origin) const;
  bool has_long_job() const;
  // Passes `notice` to the on_wait hook, unless a wait that was announced is still running.
  void announce_wait(const std::string& notice, std::chrono::seconds wait);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace weigh
