#include "base/io/http_reply.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {
namespace {

// From `RateLimit: "resolvers";r=0;t=254`, where r is the requests left and t the seconds to the reset.
std::optional<std::uint64_t> seconds_to_reset(std::string_view header) {
  for (const std::string_view limit : split(header, ',')) {
    bool spent = false;
    std::optional<std::uint64_t> seconds;
    for (const std::string_view padded : split(limit, ';')) {
      const std::string_view field = trim(padded);
      spent = spent || field == "r=0";
      if (field.starts_with("t=")) seconds = parse_unsigned(field.substr(2));
    }
    if (spent && seconds) return seconds;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> requested_delay_seconds(const HttpReply& reply) {
  const auto reset = reply.status == 429 ? seconds_to_reset(reply.header("ratelimit")) : std::nullopt;
  return reset ? reset : parse_unsigned(reply.header("retry-after"));
}

std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
  const std::size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

// The Hub answers in JSON, object stores in XML, and proxies in HTML or plain text.
std::string reason_in(std::string_view page) {
  if (page.starts_with('<'))
    return std::string(contains(page, "<Message>") ? between(page, "<Message>", "<")
                                                   : between(page, "<title>", "<"));
  if (!page.starts_with('{')) return std::string(page);
  try {
    const JsonNode reason = JsonNode::parse(page, "the reply").first_of({"error", "message", "detail"});
    return (reason.is_object() ? reason["message"] : reason).text_or("");
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::string quote_server(const HttpReply& reply, std::string_view secret) {
  constexpr std::size_t kMaxQuotedBytes = 300;
  std::string reason = reply.header("x-error-message");
  if (reason.empty()) {
    const std::string page = replace_all(reason_in(trim(reply.error_page)), "\n", " ");
    for (const std::string_view word : split(page, ' '))
      reason += fmt::format("{} ", contains(word, "=") ? "..." : word);
  }
  if (!secret.empty()) reason = replace_all(reason, secret, "***");
  return trim(reason).empty() ? ""
                              : " The server says: " + printable(trim(reason).substr(0, kMaxQuotedBytes));
}

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<BodyExtent> body_extent(const HttpReply& reply) {
  if (reply.status == 200) {
    const std::string encoding = reply.header("content-encoding");
    const bool plain = encoding.empty() || encoding == "identity";
    return BodyExtent{0, plain ? parse_unsigned(reply.header("content-length")) : std::nullopt};
  }
  const std::string range = reply.header("content-range");  // "bytes 0-99/1234"
  constexpr std::string_view kUnit = "bytes ";
  if (!range.starts_with(kUnit) || !contains(range, "/")) return std::nullopt;
  const auto offset = parse_unsigned(split(std::string_view(range).substr(kUnit.size()), '-').front());
  if (!offset) return std::nullopt;
  return BodyExtent{*offset, parse_unsigned(split(range, '/').back())};
}

std::string next_page(const HttpReply& reply) {
  const std::string links = reply.header("link");
  for (const std::string_view link : split(links, '<')) {
    const std::size_t end = link.find('>');
    if (end == std::string_view::npos) continue;
    if (contains(replace_all(link.substr(end), "\"", ""), "rel=next"))
      return std::string(link.substr(0, end));
  }
  return "";
}

bool is_transient(int status) {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

std::uint64_t retry_delay_seconds(const HttpReply& reply, int retries) {
  const auto requested = requested_delay_seconds(reply);
  return requested ? std::min(*requested, UINT64_MAX - 1) + 1 : 1U << std::min(retries, 3);
}

std::string describe_failure(const HttpReply& reply) {
  const std::string& server = reply.origin;
  switch (reply.fault) {
    case NetworkFault::kUnreachable:
      return fmt::format("{} cannot be reached ({}). Check the network and any proxy (HTTPS_PROXY).", server,
                         reply.fault_text);
    case NetworkFault::kUntrusted:
      return fmt::format(
          "the certificate of {} cannot be verified ({}). Point SSL_CERT_FILE to your network's CA bundle, "
          "or install ca-certificates if the system has none.",
          server, reply.fault_text);
    case NetworkFault::kBroken:
      return fmt::format("the connection to {} keeps failing ({}). Check the network, then try again.",
                         server, reply.fault_text);
    case NetworkFault::kNone:
      break;
  }
  const auto delay = requested_delay_seconds(reply);
  const std::string when =
      delay && *delay > 0 ? "in " + format_duration(static_cast<double>(*delay)) : "later";
  if (reply.status == 429)
    return fmt::format("{} is rate limiting requests (HTTP 429). Try again {}.", server, when);
  if (reply.status >= 500 || is_transient(reply.status)) {
    return fmt::format("{} is failing (HTTP {}). Try again {}.", server, reply.status, when);
  }
  if (reply.status == 401 || reply.status == 403) {
    return fmt::format("{} refuses access (HTTP {}). Check that the address is current and open to you.",
                       server, reply.status);
  }
  if (reply.status == 404) return fmt::format("{} has no such file (HTTP 404). Check the address.", server);
  return fmt::format("{} answered HTTP {}. Check the address, or download the model and name its folder.",
                     server, reply.status);
}

}  // namespace weigh
