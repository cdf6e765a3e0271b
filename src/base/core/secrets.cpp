#include "base/core/secrets.h"

#include <algorithm>
#include <filesystem>

namespace weigh {
namespace {

constexpr std::string_view kSchemeEnd = "://";

// `address` starts after the scheme.
std::string_view host_and_path(std::string_view address) {
  const std::size_t login = address.substr(0, address.find('/')).rfind('@');
  if (login != std::string_view::npos) address.remove_prefix(login + 1);
  return address.substr(0, address.find('?'));
}

// The end of the address that `text` starts with. Its path may hold spaces, if a query follows on that line.
std::size_t address_end(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n";
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.find(kSchemeEnd)));
  const std::size_t query = line.find('?');
  const std::size_t end = text.find_first_of(kSpaces, std::min(query, text.size()));
  return query < line.size() && text.find('=', query) < end ? end : text.find_first_of(kSpaces);
}

}  // namespace

std::string without_secrets(std::string_view text) {
  std::string safe;
  for (std::size_t at = 0; (at = text.find(kSchemeEnd)) != std::string_view::npos;) {
    safe += text.substr(0, at + kSchemeEnd.size());
    text.remove_prefix(at + kSchemeEnd.size());
    std::string_view address = text.substr(0, address_end(text));
    // These belong to the sentence.
    address = address.substr(0, address.find_last_not_of(".,:;)'\"`") + 1);
    safe += host_and_path(address);
    text.remove_prefix(address.size());
  }
  return safe.append(text);
}

std::string public_name(std::string_view path_or_address) {
  if (path_or_address.empty()) return {};
  if (const std::size_t at = path_or_address.find(kSchemeEnd); at != std::string_view::npos) {
    std::string_view address = host_and_path(path_or_address.substr(at + kSchemeEnd.size()));
    address = address.substr(0, address.find('#'));
    address = address.substr(0, address.find_last_not_of('/') + 1);
    return std::string(address.substr(address.rfind('/') + 1));
  }
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path_or_address, ignored).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename();
}

}  // namespace weigh
