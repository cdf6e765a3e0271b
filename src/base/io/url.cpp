#include "base/io/url.h"

#include <curl/curl.h>

#include <memory>

#include "base/core/text.h"

namespace weigh {
namespace {

using UrlHandle = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;
using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

bool set_url(const UrlHandle& handle, const std::string& text) {
  return curl_url_set(handle.get(), CURLUPART_URL, replace_all(text, " ", "%20").c_str(), 0) == CURLUE_OK;
}

// Empty when the address has no such part.
std::string part(const UrlHandle& handle, CURLUPart which, const std::string& prefix = "") {
  char* text = nullptr;
  if (curl_url_get(handle.get(), which, &text, CURLU_NO_DEFAULT_PORT) != CURLUE_OK) return "";
  return prefix + CurlText(text, curl_free).get();
}

}  // namespace

std::optional<Url> parse_url(const std::string& text) {
  const UrlHandle handle(curl_url(), curl_url_cleanup);
  if (!set_url(handle, text)) return std::nullopt;
  const std::string scheme = part(handle, CURLUPART_SCHEME) + "://";
  if (scheme != "http://" && scheme != "https://") return std::nullopt;
  const std::string host = to_lower(part(handle, CURLUPART_HOST)) + part(handle, CURLUPART_PORT, ":");
  const std::string login = part(handle, CURLUPART_USER) + part(handle, CURLUPART_PASSWORD, ":");
  return Url{scheme + host, scheme + login + (login.empty() ? "" : "@") + host, part(handle, CURLUPART_PATH),
             part(handle, CURLUPART_QUERY, "?")};
}

std::optional<std::string> follow_link(const std::string& base, const std::string& target) {
  if (target.empty()) return std::nullopt;
  if (contains(target.substr(0, 8), "://") && parse_url(target)) return replace_all(target, " ", "%20");
  const UrlHandle handle(curl_url(), curl_url_cleanup);
  if (!set_url(handle, base) || !set_url(handle, target)) return std::nullopt;
  const std::string joined = part(handle, CURLUPART_URL);
  return parse_url(joined) ? std::optional(joined) : std::nullopt;
}

std::string percent_encode(std::string_view text) {
  const std::string whole(text);
  return CurlText(curl_easy_escape(nullptr, whole.c_str(), static_cast<int>(whole.size())), curl_free).get();
}

std::string percent_encode_path(std::string_view path) {
  return replace_all(percent_encode(path), "%2F", "/");
}

std::string percent_decode(std::string_view text) {
  const std::string whole(text);
  int length = 0;
  const CurlText plain(curl_easy_unescape(nullptr, whole.c_str(), static_cast<int>(whole.size()), &length),
                       curl_free);
  return {plain.get(), static_cast<std::size_t>(length)};
}

}  // namespace weigh
