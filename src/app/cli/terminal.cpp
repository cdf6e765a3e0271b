#include "app/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {

Text& Text::add(std::string_view text, Style style) {
  constexpr auto kCodes = std::to_array<std::string_view>(
      {"", "1", "2", "38;5;32", "38;5;74", "38;5;36", "38;5;185", "38;5;214", "38;5;166", "38;5;175"});
  static const bool is_coloured = is_decorated(stdout);
  const std::string safe = printable(text);
  width_ +=
      static_cast<std::size_t>(std::ranges::count_if(safe, [](char byte) { return (byte & 0xc0) != 0x80; }));
  const bool is_styled = is_coloured && style != Style::kPlain && !safe.empty();
  encoded_ +=
      is_styled ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(style)], safe) : safe;
  return *this;
}

Text& Text::add_text(const Text& more) {
  encoded_ += more.encoded_;
  width_ += more.width_;
  return *this;
}

bool is_decorated(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void print_line(const Text& line) {
  const std::string& text = line.encoded();
  print_verbatim(text.substr(0, text.find_last_not_of(' ') + 1) + '\n');
}

std::size_t terminal_columns() {
  const char* stated = std::getenv("COLUMNS");
  winsize size{};
  const bool is_terminal = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return std::max<std::size_t>(
      parse_unsigned(stated != nullptr ? stated : "").value_or(is_terminal ? size.ws_col : 80), 40);
}

void print_paragraph(std::string_view text, Style style) {
  const std::size_t columns = terminal_columns();
  while (text.size() > columns) {
    const std::size_t space =
        text.rfind(' ', columns) != std::string_view::npos ? text.rfind(' ', columns) : text.find(' ');
    if (space == std::string_view::npos) break;
    print_line({text.substr(0, space), style});
    text.remove_prefix(space + 1);
  }
  print_line({text, style});
}

void print_verbatim(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void finish_printing() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  fail("cannot write the result ({}). Check where standard output goes.", std::strerror(errno));
}

void print_note(std::string_view label, std::string_view message) {
  std::fputs(fmt::format("{}: {}\n", label, printable(message)).c_str(), stderr);
}

void print_warnings(const std::vector<std::string>& warnings) {
  std::fflush(stdout);
  for (const std::string& warning : warnings) print_note("warning", warning);
}

std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += piece;
  return text;
}

std::string bar(double share, std::size_t width) {
  constexpr auto kEighths = std::to_array<const char*>({"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"});
  if (!(share > 0)) return {};
  const auto eighths =
      std::max<std::size_t>(std::lround(std::min(share, 1.0) * 8 * static_cast<double>(width)), 1);
  return repeated("█", eighths / 8) + kEighths[eighths % 8];
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_exact(count), noun, count == 1 ? "" : "s");
}

}  // namespace weigh
