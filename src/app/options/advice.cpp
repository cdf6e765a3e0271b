#include "app/options/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/core/text.h"
#include "base/io/url.h"

namespace weigh {
namespace {

std::string remedy(std::span<const CommandSyntax> syntax, const std::vector<std::string>& words,
                   const ParseFault& fault) {
  const auto is_command = [&](const std::string& word) {
    return std::ranges::any_of(syntax.subspan(1), [&](const CommandSyntax& command) {
      return std::ranges::count(command.names, word) > 0;
    });
  };
  const std::string& first = words.front();
  const bool has_stray_word = !fault.extras.empty() && !fault.extras.front().starts_with('-');
  const std::string message = replace_all(fault.message, ": -- ", ": ");
  if (!is_command(first)) {
    if (const auto command = std::ranges::find_if(words, is_command); command != words.end())
      return fmt::format("the command comes first. Start with `weigh {}`.", *command);
    if (first.starts_with('-') && words.size() == 1)
      return fmt::format("{} does nothing by itself. See `weigh --help`.", first);
    if (has_stray_word && !first.starts_with('-'))
      return fmt::format("there is no command '{}', and inspect takes one source. See `weigh --help`.",
                         first);
    return fmt::format("{}. See `weigh inspect --help`.", message);
  }
  if (fault.lacks_argument && std::ranges::count(words, "--calibrate") > 0)
    return fmt::format("{}. A word after --calibrate is taken as its text, so put the source first.",
                       message);
  const std::string_view hint = !has_stray_word                             ? ""
                                : first == "quantize" || first == "convert" ? "A target goes after --to. "
                                : first == "cache"                          ? "To clear it, add --clear. "
                                                                            : "";
  return fmt::format("{}. {}See `weigh {} --help`.", message, hint, first);
}

}  // namespace

std::string advise(std::span<const CommandSyntax> syntax, const std::vector<std::string>& words,
                   const ParseFault& fault) {
  std::string message = remedy(syntax, words, fault);
  for (const std::string& word : words) {
    if (const std::optional<Url> url = parse_url(word))
      message = replace_all(message, word, url->origin + url->path);
  }
  return message;
}

}  // namespace weigh
