// Small operations on ASCII names, and the guard between a file's text and the terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view trim(std::string_view text);

// The pieces point into `text`. Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Keeps the first of each.
void remove_repeats(std::vector<std::string>& texts);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A '*' at either end of `pattern` stands for anything.
bool matches_wildcard(std::string_view pattern, std::string_view word);

// Empty unless the whole of `text` is a decimal number that fits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

// The same for a finite real number, whatever the locale.
std::optional<double> parse_real(std::string_view text);

// Replaces control characters, direction overrides and broken UTF-8 by escapes such as \x1b.
std::string printable(std::string_view text);

// One word that a POSIX shell reads back as `text`.
std::string shell_quote(std::string_view text);

}  // namespace weigh
