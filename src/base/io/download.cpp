#include "base/io/download.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "base/core/error.h"
#include "base/core/units.h"
#include "base/io/url.h"

namespace weigh {
namespace {

constexpr int kMaxRedirects = 20;
constexpr int kMaxFreshSignatures = 3;
constexpr int kMaxRetriesBeforeFirstAnswer = 2;
constexpr std::uint64_t kAnnouncedWaitSeconds = 4;
constexpr std::chrono::seconds kReminderInterval{30};

using Next = std::optional<std::chrono::seconds>;
constexpr Next kAtOnce = std::chrono::seconds(0);
constexpr Next kOver = std::nullopt;

std::string origin_of(const std::string& url) { return parse_url(url).value_or(Url()).origin; }

}  // namespace

class Download::Task final : public HttpTask {
 public:
  Task(HttpClient& client, std::shared_ptr<Route> route, DownloadPlan plan)
      : client_(client), route_(std::move(route)), plan_(std::move(plan)) {}

  Traffic traffic() const override { return plan_.traffic; }
  bool abandoned() const override { return abandoned_; }

  std::string url() override {
    if (url_.empty()) {
      resolved_ = !route_->resolved_url.empty();
      url_ = resolved_ ? route_->resolved_url : route_->url;
    }
    return url_;
  }

  HttpRequest request() override {
    const bool unranged = plan_.whole_file && received_ == 0;
    const bool resolve_first = route_->signing && *route_->signing != Signing::kServesDirectly;
    attempt_ = {.head = !head_refused_ && (is_probe() || (resolve_first && !resolved_ && !unranged)),
                .received_before = received_};
    attempt_.ranged = !attempt_.head && !unranged;
    if (!attempt_.ranged) return {.head = attempt_.head};
    return {.range = fmt::format("{}-{}", position(), is_probe() ? 0 : end() - 1)};
  }

  bool on_body(const HttpReply& reply, std::string_view bytes) override {
    if (!reply.is_success()) return (attempt_.error_page_bytes += bytes.size()) <= kMaxErrorPageBytes;
    if (is_probe() || abandoned_) return false;
    try {
      if (!attempt_.body_position) begin_body(reply);
      return take(bytes);
    } catch (...) {
      error_ = std::current_exception();
      return false;
    }
  }

  Next on_reply(const HttpReply& reply) override {
    try {
      if (const Next next = error_ ? kOver : decide(reply)) return next;
      result_.reply = reply;
      result_.url = url_;
      result_.linked_etag = route_->linked_etag;
      result_.file_size = route_->size;
    } catch (...) {
      error_ = std::current_exception();
    }
    finish();
    return kOver;
  }

  void on_cancel() override {
    error_ = std::make_exception_ptr(Error(ErrorKind::kCancelled, "cancelled"));
    finish();
  }

 private:
  friend class Download;

  // One request's state.
  struct Attempt {
    bool head = false;
    bool ranged = false;
    std::uint64_t received_before = 0;
    std::optional<std::uint64_t> body_position;  // in the file, of the next byte to arrive
    std::uint64_t error_page_bytes = 0;
  };

  bool is_probe() const { return !plan_.probe_header.empty(); }
  std::uint64_t position() const { return plan_.range.offset + received_; }
  std::uint64_t end() const {
    return std::min(plan_.range.offset + plan_.range.length, route_->size.value_or(UINT64_MAX));
  }

  [[noreturn]] void give_up(std::string_view why) const {
    throw NetworkError(fmt::format("cannot read {}: {}", route_->name, why));
  }

  void begin_body(const HttpReply& reply) {
    const std::optional<BodyExtent> extent = body_extent(reply);
    if (!extent || extent->offset > position()) {
      give_up(reply.origin +
              " sent another range than the one asked for. Download the model and name its folder.");
    }
    check_unchanged(extent->file_size, reply.header("etag"));
    attempt_.body_position = extent->offset;
    result_.range_ignored = result_.range_ignored || (attempt_.ranged && reply.status == 200);
    if (plan_.whole_file && route_->size > plan_.range.length) plan_.range.length = 0;
    if (!plan_.sink && route_->size && end() > position()) result_.bytes.reserve(end() - plan_.range.offset);
    if (!plan_.whole_file) route_->resolved_url = url_;
  }

  void check_unchanged(std::optional<std::uint64_t> size, const std::string& etag) {
    const bool resized = size && route_->size && size != route_->size;
    const bool retagged =
        route_->may_change && !etag.empty() && !route_->etag.empty() && etag != route_->etag;
    if (resized || retagged) give_up("it changed on the server while it was being read. Try again.");
    if (size) route_->size = size;
    if (!etag.empty()) route_->etag = etag;
  }

  // Keeps what lies in the range. False once the server sends past it.
  bool take(std::string_view bytes) {
    const std::uint64_t early = std::min<std::uint64_t>(position() - *attempt_.body_position, bytes.size());
    *attempt_.body_position += bytes.size();
    bytes.remove_prefix(early);
    while (!bytes.empty()) {
      if (position() >= end() && !extend()) return false;
      const std::string_view wanted = bytes.substr(0, end() - position());
      bytes.remove_prefix(wanted.size());
      if (plan_.sink) {
        plan_.sink(wanted);
      } else {
        result_.bytes.append(wanted);
      }
      const std::lock_guard lock(mutex_);
      received_ += wanted.size();
      if (plan_.sink) progress_.notify_all();
    }
    return true;
  }

  // True if the range has grown.
  bool extend() {
    if (!plan_.extend) return false;
    const std::uint64_t length = std::exchange(plan_.extend, nullptr)(result_.bytes);
    // A length past the end is not a header's: the reader will say what the file is instead.
    if (length <= received_ || length > route_->size.value_or(UINT64_MAX) - plan_.range.offset) return false;
    plan_.range.length = length;
    return true;
  }

  Next decide(const HttpReply& reply) {
    if (route_->linked_etag.empty()) route_->linked_etag = reply.header(kLinkedEtagHeader);
    if (is_probe() && !reply.header(plan_.probe_header).empty() && !is_transient(reply.status)) {
      result_.ok = reply.is_success() || reply.is_redirect();
      return kOver;
    }
    if (reply.is_success() && !attempt_.head && !is_probe()) return after_body(reply);
    if (reply.fault != NetworkFault::kNone || is_transient(reply.status)) return retry(reply);
    if (reply.is_redirect()) return redirect(reply);
    if (reply.is_success()) return after_head();
    // The answer to a HEAD has no body to give a reason in.
    const bool hides_reason = reply.status > 401 && reply.status != 404 &&
                              reply.header("x-error-code").empty() && reply.header("x-error-message").empty();
    if (attempt_.head && (reply.status == 405 || reply.status == 501 || hides_reason)) {
      head_refused_ = true;
      return kAtOnce;
    }
    if (reply.status == 416 && position() == 0) {  // only an empty file has no first byte
      check_unchanged(0, "");
      result_.ok = true;
      return kOver;
    }
    const bool signature_refused = url_ != route_->url && reply.header("x-error-code").empty() &&
                                   (reply.status == 400 || reply.status == 403 || reply.status == 410);
    return signature_refused && ++fresh_signatures_ <= kMaxFreshSignatures ? resolve_again() : kOver;
  }

  Next after_body(const HttpReply& reply) {
    const bool whole = reply.fault == NetworkFault::kNone;
    if (!attempt_.body_position) {
      if (!whole) return retry(reply);
      begin_body(reply);
    }
    if (whole && !route_->size && position() < end()) route_->size = attempt_.body_position;
    if (position() >= end() && !extend()) {
      result_.ok = true;
      return kOver;
    }
    if (received_ == attempt_.received_before || reply.is_trickle) {
      HttpReply cut = reply;
      cut.fault = NetworkFault::kBroken;
      if (whole) cut.fault_text = "the reply ended early";
      return retry(cut);
    }
    retries_ = redirects_ = fresh_signatures_ = 0;
    return kAtOnce;
  }

  Next after_head() {
    if (is_probe()) {
      result_.ok = true;
      return kOver;
    }
    if (url_ == route_->url && *route_->signing == Signing::kUnknown)
      *route_->signing = Signing::kServesDirectly;
    resolved_ = true;
    return kAtOnce;
  }

  Next redirect(const HttpReply& reply) {
    const std::optional<std::string> target = follow_link(url_, reply.header("location"));
    if (!target)
      give_up(reply.origin + " redirects to something that is not a web address. Check the address.");
    if (++redirects_ > kMaxRedirects) give_up(reply.origin + " redirects in a circle. Check the address.");
    url_ = *target;
    if (route_->signing && origin_of(url_) != reply.origin) {
      *route_->signing = Signing::kRedirects;
      resolved_ = true;
    }
    return kAtOnce;
  }

  Next resolve_again() {
    // Another download of the same file may have a new signature already.
    if (route_->resolved_url == url_ || fresh_signatures_ > 1) route_->resolved_url.clear();
    url_.clear();
    redirects_ = 0;
    return kAtOnce;
  }

  int retries_allowed(const HttpReply& reply) const {
    if (reply.fault == NetworkFault::kNone) return plan_.wait_for_server ? kMaxRetries : 0;
    if (reply.fault == NetworkFault::kUntrusted) return 0;
    if (client_.has_answered(reply.origin)) return kMaxRetries;
    // With no network at all, the user should hear so now.
    return reply.fault == NetworkFault::kUnreachable ? 0 : kMaxRetriesBeforeFirstAnswer;
  }

  Next retry(const HttpReply& reply) {
    if (!plan_.may_retry) return kOver;
    const std::uint64_t seconds = retry_delay_seconds(reply, retries_);
    const auto now = std::chrono::steady_clock::now();
    if (retries_ == 0) failing_since_ = now;
    // Hours of work are worth a longer wait than a question is.
    const bool is_patient = client_.has_long_job() && retries_allowed(reply) == kMaxRetries;
    const std::chrono::duration<double> left = failing_since_ + client_.settings().patience - now;
    if ((is_patient ? left.count() <= 0 : retries_ >= retries_allowed(reply)) || seconds > kMaxWaitSeconds) {
      if (reply.fault != NetworkFault::kNone) give_up(describe_failure(reply));
      return kOver;
    }
    ++retries_;
    const std::chrono::seconds wait(seconds);
    if (seconds >= kAnnouncedWaitSeconds || reply.is_trickle) {
      client_.announce_wait(
          fmt::format("{} is {}; trying again in {}{}.", reply.origin,
                      reply.status == 429 ? "rate limiting requests"
                      : reply.is_trickle  ? "sending too slowly"
                                          : "not answering properly",
                      format_duration(static_cast<double>(seconds)),
                      is_patient ? ", and waiting up to " + format_duration(left.count()) + " more" : ""),
          is_patient ? std::max(wait, kReminderInterval) : wait);
    }
    return wait;
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    finished_ = true;
    progress_.notify_all();
  }

  HttpClient& client_;
  const std::shared_ptr<Route> route_;
  DownloadPlan plan_;
  std::atomic<bool> abandoned_ = false;

  std::string url_;        // of the next request
  bool resolved_ = false;  // `url_` is the one to send a Range to
  bool head_refused_ = false;
  Attempt attempt_;
  int retries_ = 0;
  std::chrono::steady_clock::time_point failing_since_;
  int redirects_ = 0;
  int fresh_signatures_ = 0;

  // Waiters read the first two under the lock, and the rest once finished.
  std::mutex mutex_;
  std::condition_variable progress_;
  std::uint64_t received_ = 0;
  bool finished_ = false;
  Downloaded result_;
  std::exception_ptr error_;
};

Download::Download(HttpClient& client, std::shared_ptr<Route> route, DownloadPlan plan)
    : task_(std::make_shared<Task>(client, std::move(route), std::move(plan))) {
  client.submit(task_);
}

Download::~Download() {
  if (task_) task_->abandoned_ = true;
}

Downloaded& Download::wait() const {
  wait_for_bytes(UINT64_MAX);
  return task_->result_;
}

bool Download::wait_for_bytes(std::uint64_t count) const {
  std::unique_lock lock(task_->mutex_);
  task_->progress_.wait(lock, [&] { return task_->finished_ || task_->received_ >= count; });
  if (task_->received_ >= count) return true;
  if (task_->error_) std::rethrow_exception(task_->error_);
  return false;
}

Downloaded fetch(HttpClient& client, const std::string& name, const std::string& url, DownloadPlan plan) {
  return std::move(Download(client, std::make_shared<Route>(Route{name, url}), std::move(plan)).wait());
}

}  // namespace weigh
