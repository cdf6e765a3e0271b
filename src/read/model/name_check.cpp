#include "read/model/name_check.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/core/text.h"

namespace weigh {
namespace {

struct Size {
  double value;
  double last_digit;  // what one step of it is worth
};

// "2.4T"
std::optional<Size> parse_size_word(std::string_view word) {
  const std::size_t unit = word.empty() ? word.npos : std::string_view("MBT").find(word.back());
  if (unit == word.npos) return std::nullopt;
  word.remove_suffix(1);
  const double number = word.find_first_not_of("0123456789.") == word.npos ? parse_real(word).value_or(0) : 0;
  if (number <= 0 || number >= 10'000) return std::nullopt;
  const double factor = 1e6 * std::pow(1e3, unit);
  const std::size_t decimals = word.size() - std::min(word.find('.'), word.size() - 1) - 1;
  return Size{number * factor, factor / std::pow(10, decimals)};
}

// Publishers count with or without the towers, the embedding and the head.
bool matches_a_convention(Size size, std::uint64_t counted, const Census& census) {
  const auto in = [&](Group group) {
    const auto found = std::ranges::find(census.groups, group_name(group), &NamedTally::name);
    return found == census.groups.end() ? 0 : found->tally.parameters;
  };
  const std::uint64_t no_embedding = counted - in(Group::kEmbedding);
  const std::uint64_t everything = counted + census.parameters.total - census.parameters.backbone;
  return std::ranges::any_of(std::initializer_list<std::uint64_t>{counted, everything, no_embedding,
                                                                  no_embedding - in(Group::kOutputHead)},
                             [&](std::uint64_t count) {
                               return std::abs(static_cast<double>(count) - size.value) <
                                      std::max(size.last_digit, size.value / 10);
                             });
}

}  // namespace

std::vector<NameClaim> check_name(std::string_view name, const Census& census) {
  const std::string words = replace_all(replace_all(to_upper(name), "_", "-"), " ", "-");
  std::vector<NameClaim> claims;
  bool has_size = false;
  for (const std::string_view word : split(words, '-')) {
    // Llama 4 states its active size, then its experts: "17B-16E".
    if (word.ends_with('E') && parse_unsigned(word.substr(0, word.size() - 1))) return {};
    const bool is_active = word.starts_with('A');
    const std::optional<Size> size = parse_size_word(word.substr(is_active ? 1 : 0));
    // A later size is something else, such as a context of "1M" tokens.
    if (!size || (!is_active && std::exchange(has_size, true))) continue;
    const std::uint64_t counted = is_active ? census.parameters.active : census.parameters.backbone;
    claims.push_back({std::string(word), is_active, static_cast<std::uint64_t>(std::llround(size->value)),
                      counted, matches_a_convention(*size, counted, census)});
  }
  // OLMoE-1B-7B states both sizes without marking the active one.
  if (claims.size() == 1 && !claims[0].agrees && census.parameters.active < census.parameters.backbone) {
    const std::optional<Size> size = parse_size_word(claims[0].text);
    if (size && matches_a_convention(*size, census.parameters.active, census))
      return {{claims[0].text, true, claims[0].claimed, census.parameters.active, true}};
  }
  return claims;
}

}  // namespace weigh
