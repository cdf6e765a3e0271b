#include "io/user_text.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <memory>
#include <string>

#include "core/error.h"
#include "core/text.h"
#include "io/descriptor.h"

namespace weigh {
namespace {

std::string read_start(const std::string& path, std::uint64_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  while (file && bytes.size() <= most_bytes) {
    file.read(piece.data(), piece.size());
    bytes.append(piece.data(), file.gcount());
  }
  if (!file && !file.eof()) fail("cannot read {}: {}. Name a text file.", path, errno_text(errno));
  return bytes;
}

}  // namespace

UserText read_user_text(const std::string& path, std::uint64_t most_bytes) {
  std::string bytes = read_start(path, most_bytes);
  const bool is_whole = bytes.size() <= most_bytes;
  const bool is_wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::string text(is_wide ? bytes.size() * 2 : bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  const std::unique_ptr<void, int (*)(iconv_t)> converter(::iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8"),
                                                          ::iconv_close);
  ::iconv(converter.get(), &from, &unread, &to, &room);
  text.resize(text.size() - room);
  // Our own cut may fall inside a character.
  if (unread > (is_whole ? 0 : 3) || text.find('\0') != std::string::npos) {
    fail("{} is not UTF-8 text at line {}. Save it as UTF-8.", path,
         1 + std::ranges::count(text.substr(0, text.find('\0')), '\n'));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return {replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), is_whole};
}

}  // namespace weigh
