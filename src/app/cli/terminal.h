// Text on its way to the user. Whatever passes through here is made harmless to a terminal first.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

enum class Style : std::uint8_t {
  kPlain,
  kBold,
  kDim,
  // Okabe and Ito's palette, which colour-blind readers can tell apart.
  kBlue,
  kSky,
  kGreen,
  kYellow,
  kOrange,
  kRed,
  kPurple,
};

// A line or a table cell, in one or more styles.
class Text {
 public:
  Text() = default;
  Text(std::string_view text, Style style = Style::kPlain) { add(text, style); }
  Text(const std::string& text) { add(text); }
  Text(const char* text) { add(text); }

  Text& add(std::string_view text, Style style = Style::kPlain);
  Text& add_text(const Text& more);

  const std::string& encoded() const { return encoded_; }
  std::size_t width() const { return width_; }

 private:
  std::string encoded_;
  std::size_t width_ = 0;
};

// True when `stream` is a terminal and NO_COLOR is not set.
bool is_decorated(std::FILE* stream);

// COLUMNS, or the terminal's width, or else 80.
std::size_t terminal_columns();

void print_line(const Text& line = {});
// Breaks it between words at the terminal's width.
void print_paragraph(std::string_view text, Style style = Style::kPlain);
// For text that is already safe, such as JSON.
void print_verbatim(std::string_view text);
// Throws if anything printed could not be written.
void finish_printing();

void print_note(std::string_view label, std::string_view message);  // to stderr
void print_warnings(const std::vector<std::string>& warnings);

std::string repeated(std::string_view piece, std::size_t times);
// A bar `share` of `width` columns long, in eighths of a column. Any share above zero shows.
std::string bar(double share, std::size_t width);
// "1 shard", "1,024 shards"
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace weigh
