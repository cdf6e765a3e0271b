#include "base/core/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

// Three significant digits, in the largest unit that leaves at least 1.
std::string shorten(std::uint64_t number, double step, const std::array<std::string_view, 5>& units) {
  auto value = static_cast<double>(number);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, units[unit]);
}

struct Unit {
  std::string_view suffix;
  double factor;
};

constexpr auto kCountUnits =
    std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"g", 1e9}, {"t", 1e12}});
constexpr auto kTokenUnits = std::to_array<Unit>({{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}});
// clang-format off
constexpr auto kMemoryUnits = std::to_array<Unit>({
    {"", 0x1p30}, {"b", 1},
    {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9}, {"tb", 1e12},
    {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}, {"t", 0x1p40},
    {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}});
// clang-format on

// Commas pass only as thousands separators, so "7,5" is refused instead of read as 75.
std::string without_separators(std::string_view number) {
  const std::vector<std::string_view> groups = split(number.substr(0, number.find('.')), ',');
  for (std::size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3 || groups[0] == "0") return {};
  }
  return replace_all(replace_all(number, ",", ""), "_", "");
}

std::uint64_t parse_with(std::string_view text, std::span<const Unit> units, std::string_view examples) {
  const std::string lower = to_lower(trim(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789.,_"), lower.size());
  const std::string number = without_separators(std::string_view(lower).substr(0, digits));
  const std::string_view suffix = trim(std::string_view(lower).substr(digits));
  const std::optional<double> value = parse_real(number);
  for (const Unit& unit : units) {
    if (!value || suffix != unit.suffix) continue;
    const double scaled = *value * unit.factor;
    const bool fraction_of_one = unit.factor == 1 && scaled != std::floor(scaled);
    if (scaled >= 1 && scaled < 0x1p56 && !fraction_of_one)
      return static_cast<std::uint64_t>(std::round(scaled));
  }
  fail_usage("cannot read '{}' as {}.", text, examples);
}

}  // namespace

std::string format_exact(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_count(std::uint64_t count) { return shorten(count, 1000, {"", "K", "M", "B", "T"}); }

std::string format_bytes(std::uint64_t bytes) {
  return shorten(bytes, 1000, {" B", " kB", " MB", " GB", " TB"});
}

std::string format_binary_bytes(std::uint64_t bytes) {
  return shorten(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string format_duration(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = static_cast<std::uint64_t>(std::round(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::uint64_t parse_count(std::string_view text) {
  // No model has so few, so billions are meant.
  constexpr double kLeastParameters = 10'000;
  if (const std::optional<double> bare = parse_real(trim(text));
      bare && *bare > 0 && *bare < kLeastParameters)
    return parse_count(fmt::format("{:f}B", *bare));
  return parse_with(text, kCountUnits, "a number of parameters. Write it like 27B, 135M or 2.4T");
}

std::uint64_t parse_tokens(std::string_view text) {
  return parse_with(text, kTokenUnits, "a number of tokens. Write it like 8192 or 32k");
}

std::uint64_t parse_size(std::string_view text) {
  if (const std::optional<double> bits = bits_in(text))
    fail_usage("'{}' is bits per weight, and not a size. Write --bits {}.", text, *bits);
  return parse_with(text, std::span(kMemoryUnits).subspan(1),
                    "a size. Write it with a unit, like 4.2GB or 512MiB");
}

std::uint64_t parse_memory(std::string_view text) {
  return parse_with(text, kMemoryUnits, "an amount of memory. Write it like 24, 24GiB or 7.5GB");
}

std::optional<double> bits_in(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  for (const std::string_view unit : {"bpw", "-bit", "bits", "bit"}) {
    if (lower.ends_with(unit))
      return parse_real(trim(std::string_view(lower).substr(0, lower.size() - unit.size())));
  }
  return std::nullopt;
}

double parse_bits(std::string_view text) {
  const std::optional<double> bits = bits_in(text) ? bits_in(text) : parse_real(trim(text));
  if (!bits) fail_usage("cannot read '{}' as bits per weight. Write it like 4.5.", text);
  return *bits;
}

double parse_bandwidth(std::string_view text) {
  const std::optional<double> gigabytes = parse_real(trim(replace_all(to_lower(text), "gb/s", "")));
  if (!gigabytes) fail_usage("cannot read '{}' as GB a second. Write it like 90.", text);
  return *gigabytes * 1e9;
}

double parse_share(std::string_view text) {
  const std::string_view whole = trim(text);
  const std::string_view digits = whole.substr(0, whole.size() - (whole.ends_with('%') ? 1 : 0));
  const std::optional<double> share = parse_real(digits);
  if (!share) fail_usage("'{}' is not a share. Write 0.9 or 90%.", text);
  return whole.ends_with('%') ? *share / 100 : *share;
}

}  // namespace weigh
