// The parts of an http(s) address.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weigh {

struct Url {
  std::string origin;  // "https://host", in lower case, with a port only if it is not the usual one
  std::string root;    // the origin with its user and password, if any: not for messages
  std::string path;    // as written, from the first '/'
  std::string query;   // as written, with its '?'; may hold a signature: not for messages
};

// Empty unless `text` is a well-formed http or https address.
std::optional<Url> parse_url(const std::string& text);

// Where a redirect or link on `base` leads. An absolute `target` is kept byte for byte, as signatures need.
std::optional<std::string> follow_link(const std::string& base, const std::string& target);

std::string percent_encode(std::string_view text);
std::string percent_encode_path(std::string_view path);  // keeps '/'
std::string percent_decode(std::string_view text);

}  // namespace weigh
