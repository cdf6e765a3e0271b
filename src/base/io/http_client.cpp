#include "base/io/http_client.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/environment.h"
#include "base/io/url.h"

namespace weigh {
namespace {

using Clock = std::chrono::steady_clock;
using TaskPtr = std::shared_ptr<HttpTask>;

constexpr long kConnectSeconds = 8;
constexpr int kPollMilliseconds = 100;
constexpr long kBulkBufferBytes = 256L * 1024;
// In bytes a second. A slower connection has failed.
constexpr double kLeastRate = 1024;
// One that is this many times slower than the last one was is replaced too, but does not count as a failure.
constexpr double kLaggardFactor = 20;

double rate_of(std::uint64_t bytes, Clock::duration time) {
  return static_cast<double>(bytes) / std::chrono::duration<double>(time).count();
}

// One request under way.
struct Exchange {
  TaskPtr task;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
  HttpReply reply;
  std::atomic<std::uint64_t>* received_bytes = nullptr;
  std::chrono::seconds patience{};
  Clock::time_point last_heard = Clock::now();
  bool hung_up = false;
  const Clock::time_point start = Clock::now();
  std::uint64_t body_bytes = 0;
  // The rate is judged over windows of `patience`, from the first byte on.
  std::optional<Clock::time_point> window_start;
  std::uint64_t window_bytes = 0;

  void hear(std::size_t bytes) {
    last_heard = Clock::now();
    if (!window_start) window_start = last_heard;
    window_bytes += bytes;
  }

  bool has_stalled(double usual_rate) {
    const Clock::time_point now = Clock::now();
    if (now - last_heard > patience) return true;
    if (!window_start || now - *window_start <= patience) return false;
    const double rate = rate_of(std::exchange(window_bytes, 0), now - *std::exchange(window_start, now));
    reply.is_trickle = rate < kLeastRate;
    return reply.is_trickle || rate < usual_rate / kLaggardFactor;
  }
};

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t length, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  exchange.hear(length);
  const std::string_view line(data, length);
  if (line.starts_with("HTTP/")) {
    long status = 0;
    curl_easy_getinfo(exchange.easy.get(), CURLINFO_RESPONSE_CODE, &status);
    exchange.reply.status = static_cast<int>(status);
    exchange.reply.headers.clear();
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    const std::string name = to_lower(line.substr(0, colon));
    std::string& value = exchange.reply.headers[name];
    const bool is_list = name == "link" || name == "ratelimit";
    value = (is_list && !value.empty() ? value + ", " : "").append(trim(line.substr(colon + 1)));
  }
  return length;
}

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t length, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  *exchange.received_bytes += length;
  exchange.body_bytes += length;
  if (!exchange.reply.is_success() && exchange.reply.error_page.size() < kMaxErrorPageBytes)
    exchange.reply.error_page.append(data, length);
  exchange.hung_up = !exchange.task->on_body(exchange.reply, {data, length});
  exchange.hear(length);
  return exchange.hung_up ? 0 : length;
}

// A wheel's libcurl cannot know where this distribution keeps its certificates. Null if there are none.
const char* system_certificates() {
  for (const char* path : {curl_version_info(CURLVERSION_NOW)->cainfo,
                           "/etc/ssl/certs/ca-certificates.crt",  // Debian, Arch, Gentoo, NixOS
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
                           "/etc/pki/tls/certs/ca-bundle.crt",                   // older RHEL
                           "/etc/ssl/ca-bundle.pem",                             // SUSE
                           "/etc/ssl/cert.pem"}) {                               // macOS
    if (path != nullptr && ::access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

// libcurl reads neither the CA variables nor upper-case HTTP_PROXY; the Hub's own client reads both.
void apply_environment(CURL* easy, bool secure) {
  std::string file = environment("SSL_CERT_FILE");
  const std::string folder = environment("SSL_CERT_DIR");
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (file.empty() && folder.empty()) file = environment(name);
  }
  const char* bundle = file.empty() ? system_certificates() : file.c_str();
  curl_easy_setopt(easy, CURLOPT_CAINFO, bundle);
  if (file.empty() && !folder.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAPATH, folder.c_str());
  } else {
    // With a folder set too, libcurl parses the bundle again for every connection.
    curl_easy_setopt(easy, CURLOPT_CAPATH, bundle == nullptr ? "/etc/ssl/certs" : nullptr);
  }
  const std::string proxy = environment("HTTP_PROXY");
  if (!secure && !proxy.empty() && environment("http_proxy").empty()) {
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy.c_str());
  }
}

void configure(Exchange& exchange, const std::string& url, const HttpSettings& settings) {
  CURL* easy = exchange.easy.get();
  const HttpRequest request = exchange.task->request();
  const Traffic traffic = exchange.task->traffic();
  const bool secure = exchange.reply.origin.starts_with("https:");
  exchange.patience = traffic == Traffic::kMetadata ? settings.metadata_timeout : settings.download_timeout;
  curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_NOBODY, request.head ? 1L : 0L);
  if (!request.range.empty()) curl_easy_setopt(easy, CURLOPT_RANGE, request.range.c_str());
  curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "identity");
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "weigh");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &exchange);
  if (traffic == Traffic::kBulk) {
    // HTTP/2 would put every range on one connection, and one connection rarely fills a fast line.
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, kBulkBufferBytes);
  } else if (secure) {
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);  // small requests share one handshake
  }
  if (!settings.token.empty() && std::ranges::count(settings.token_origins, exchange.reply.origin) > 0) {
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }
  if (!request.json_body.empty()) {
    static curl_slist* const kJsonHeaders = curl_slist_append(nullptr, "Content-Type: application/json");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, kJsonHeaders);
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request.json_body.c_str());
  }
  apply_environment(easy, secure);
  if (settings.reaches_loopback_directly) {
    const std::string exempt =
        fmt::format("127.0.0.1,localhost,::1,{},{}", environment("no_proxy"), environment("NO_PROXY"));
    curl_easy_setopt(easy, CURLOPT_NOPROXY, exempt.c_str());
  }
}

bool was_sent(const Exchange& exchange) {
  long bytes = 0;
  curl_easy_getinfo(exchange.easy.get(), CURLINFO_REQUEST_SIZE, &bytes);
  return bytes > 0;
}

NetworkFault classify(CURLcode code, const Exchange& exchange) {
  if (code == CURLE_OK || exchange.hung_up) return NetworkFault::kNone;
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return NetworkFault::kUntrusted;
  long tunnel_status = 0;
  curl_easy_getinfo(exchange.easy.get(), CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
  return was_sent(exchange) && tunnel_status < 300 ? NetworkFault::kBroken : NetworkFault::kUnreachable;
}

CURLM* start_curl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = started == CURLE_OK ? curl_multi_init() : nullptr;
  if (multi == nullptr) fail("libcurl cannot start. Check that it is installed properly.");
  curl_multi_setopt(multi, CURLMOPT_MAX_HOST_CONNECTIONS, long{kMaxRequestsPerHost});
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 2L * kMaxRequestsPerHost);  // the Hub and its CDN
  return multi;
}

}  // namespace

class HttpClient::Loop {
 public:
  explicit Loop(HttpSettings settings) : settings_(std::move(settings)), thread_([this] { run(); }) {}

 private:
  friend class HttpClient;

  struct Host {
    std::deque<std::pair<TaskPtr, std::string>> queue;  // with each task's address
    int running = 0;
    bool answered = false;
  };

  void run() {
    while (!stopping_) {
      take_submitted();
      if (settings_.hooks.cancelled && settings_.hooks.cancelled()) cancel_all();
      start_queued();
      int running = 0;
      curl_multi_perform(multi_.get(), &running);
      if (finish_ended() + finish_stalled() == 0)
        curl_multi_poll(multi_.get(), nullptr, 0, kPollMilliseconds, nullptr);
    }
    take_submitted();
    cancel_all();
  }

  void take_submitted() {
    std::vector<TaskPtr> tasks;
    {
      const std::lock_guard lock(mutex_);
      tasks.swap(submitted_);
    }
    for (; !delayed_.empty() && delayed_.begin()->first <= Clock::now(); delayed_.erase(delayed_.begin())) {
      enqueue(delayed_.begin()->second, /*first=*/true);
    }
    for (const TaskPtr& task : tasks) enqueue(task, /*first=*/false);
  }

  // A task that has begun goes first: its caller is likely waiting, and its signed address is ageing.
  void enqueue(const TaskPtr& task, bool first) {
    has_long_job_ = has_long_job_ || task->traffic() == Traffic::kBulk;
    std::string url = task->url();
    auto& queue = hosts_[parse_url(url).value_or(Url()).origin].queue;
    queue.emplace(first ? queue.begin() : queue.end(), task, std::move(url));
  }

  void start_queued() {
    for (auto& [origin, host] : hosts_) {
      for (; !host.queue.empty(); host.queue.pop_front()) {
        const auto& [task, url] = host.queue.front();
        if (task->abandoned()) continue;
        if (host.running >=
            (task->traffic() == Traffic::kBulk ? kMaxBulkRequestsPerHost : kMaxRequestsPerHost))
          break;
        auto exchange = std::make_unique<Exchange>();
        exchange->task = task;
        exchange->reply.origin = origin;
        exchange->received_bytes = &received_bytes_;
        configure(*exchange, url, settings_);
        CURL* easy = exchange->easy.get();
        curl_multi_add_handle(multi_.get(), easy);
        exchanges_.emplace(easy, std::move(exchange));
        ++host.running;
        ++requests_;
      }
    }
  }

  int finish_ended() {
    int count = 0;
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
      finish(message->easy_handle, message->data.result);
      ++count;
    }
    return count;
  }

  int finish_stalled() {
    std::vector<CURL*> stalled;
    for (const auto& [easy, exchange] : exchanges_) {
      if (exchange->task->abandoned() || exchange->has_stalled(usual_rate_)) stalled.push_back(easy);
    }
    // If it is the whole line that has slowed, the next connections are left alone.
    if (!stalled.empty()) usual_rate_ = 0;
    for (CURL* easy : stalled) finish(easy, CURLE_OPERATION_TIMEDOUT);
    return static_cast<int>(stalled.size());
  }

  void finish(CURL* easy, CURLcode code) {
    const std::unique_ptr<Exchange> exchange = std::move(exchanges_.extract(easy).mapped());
    HttpReply& reply = exchange->reply;
    reply.fault = classify(code, *exchange);
    // Not libcurl's detailed text, which may quote an address.
    if (reply.fault != NetworkFault::kNone) reply.fault_text = curl_easy_strerror(code);
    if (reply.is_trickle) reply.fault_text = "less than 1 KiB arrives in a second";
    if (code == CURLE_OK && exchange->body_bytes >= kBulkBufferBytes)
      usual_rate_ = rate_of(exchange->body_bytes, Clock::now() - exchange->start);
    curl_multi_remove_handle(multi_.get(), easy);
    Host& host = hosts_[reply.origin];
    --host.running;
    host.answered = host.answered || reply.status != 0;
    if (exchange->task->abandoned()) return;
    if (const auto wait = exchange->task->on_reply(reply))
      delayed_.emplace(Clock::now() + *wait, exchange->task);
  }

  void cancel_all() {
    for (const auto& [easy, exchange] : std::exchange(exchanges_, {})) {
      curl_multi_remove_handle(multi_.get(), easy);
      exchange->task->on_cancel();
    }
    for (const auto& [origin, host] : std::exchange(hosts_, {})) {
      for (const auto& [task, url] : host.queue) task->on_cancel();
    }
    for (const auto& [time, task] : std::exchange(delayed_, {})) task->on_cancel();
  }

  const HttpSettings settings_;
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{start_curl(), curl_multi_cleanup};
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> requests_ = 0;
  std::atomic<std::uint64_t> received_bytes_ = 0;
  std::mutex mutex_;
  std::vector<TaskPtr> submitted_;

  // The thread's own.
  std::map<std::string, Host> hosts_;
  std::map<CURL*, std::unique_ptr<Exchange>> exchanges_;
  std::multimap<Clock::time_point, TaskPtr> delayed_;
  Clock::time_point announced_until_;
  double usual_rate_ = 0;
  bool has_long_job_ = false;

  std::thread thread_;
};

HttpClient::HttpClient(HttpSettings settings) : loop_(std::make_unique<Loop>(std::move(settings))) {}

HttpClient::~HttpClient() {
  loop_->stopping_ = true;
  curl_multi_wakeup(loop_->multi_.get());
  loop_->thread_.join();
}

void HttpClient::submit(std::shared_ptr<HttpTask> task) {
  {
    const std::lock_guard lock(loop_->mutex_);
    loop_->submitted_.push_back(std::move(task));
  }
  curl_multi_wakeup(loop_->multi_.get());
}

Transfer HttpClient::transfer() const { return {loop_->requests_, loop_->received_bytes_}; }

const HttpSettings& HttpClient::settings() const { return loop_->settings_; }

bool HttpClient::has_answered(const std::string& origin) const { return loop_->hosts_[origin].answered; }

bool HttpClient::has_long_job() const { return loop_->has_long_job_; }

void HttpClient::announce_wait(const std::string& notice, std::chrono::seconds wait) {
  if (!settings().hooks.on_wait || Clock::now() < loop_->announced_until_) return;
  loop_->announced_until_ = Clock::now() + wait;
  settings().hooks.on_wait(notice);
}

}  // namespace weigh
