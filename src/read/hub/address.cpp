#include "read/hub/address.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

using Steps = std::span<const std::string_view>;

constexpr std::size_t kMaxNameLength = 96;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_name(std::string_view name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && name.size() <= kMaxNameLength && is_word(name.front()) && is_word(name.back()) &&
         !contains(name, "..") &&
         std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '-' || c == '.'; });
}

bool has_file_ending(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         is_one_of(to_lower(name.substr(dot + 1)),
                   {"safetensors", "gguf", "bin", "pt", "pth", "ckpt", "onnx", "json"});
}

bool is_view(std::string_view word) { return is_one_of(word, {"tree", "blob", "resolve", "raw"}); }

std::vector<std::string_view> steps_of(std::string_view path) {
  std::vector<std::string_view> steps = split(path, '/');
  std::erase(steps, "");
  return steps;
}

std::string join_steps(Steps steps) { return join({steps.begin(), steps.end()}, "/"); }

// Removes `separator` and what follows from `text`, and returns what followed.
std::string_view cut_suffix(std::string_view& text, char separator) {
  const std::size_t at = text.find(separator);
  const std::string_view suffix = at == std::string_view::npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return suffix;
}

void take_kind(Steps& steps, HubAddress& address) {
  if (steps.size() < 3 || !is_one_of(steps[0], {"models", "datasets", "spaces", "kernels"})) return;
  address.kind = steps[0];
  steps = steps.subspan(1);
}

// `first` starts the revision and `rest` follows it. Only refs/pr/N and refs/convert/X keep their slashes.
void take_revision_and_path(std::string_view first, Steps rest, HubAddress& address) {
  address.revision = percent_decode(first);
  if (first == "refs" && rest.size() >= 2 && is_one_of(rest[0], {"pr", "convert"})) {
    address.revision += '/' + join_steps(rest.first(2));
    rest = rest.subspan(2);
  }
  address.path = percent_decode(join_steps(rest));
}

std::optional<HubAddress> parse_name(std::string_view text) {
  HubAddress address;
  address.quant = cut_suffix(text, ':');
  address.revision = cut_suffix(text, '@');
  if (text.ends_with('/')) text.remove_suffix(1);
  const std::vector<std::string_view> steps = split(text, '/');
  if (steps.size() != 2 || !std::ranges::all_of(steps, is_name) || has_file_ending(text)) return std::nullopt;
  address.repo = text;
  return address;
}

std::optional<HubAddress> parse_uri(std::string_view text) {
  HubAddress address;
  const std::vector<std::string_view> all = steps_of(text);
  Steps steps = all;
  take_kind(steps, address);
  if (steps.size() < 2) return std::nullopt;
  std::string_view name = steps[1];
  address.quant = cut_suffix(name, ':');
  const std::string_view revision = cut_suffix(name, '@');
  if (!is_name(steps[0]) || !is_name(name)) return std::nullopt;
  address.repo = fmt::format("{}/{}", steps[0], name);
  take_revision_and_path(revision, steps.subspan(2), address);
  return address;
}

// [kind/]owner/name, or [kind/][owner/]name/VIEW/revision[/path]. The oldest models have no owner.
std::optional<HubAddress> parse_page(std::string_view path) {
  HubAddress address;
  const std::vector<std::string_view> all = steps_of(path);
  Steps steps = all;
  take_kind(steps, address);
  if (steps.size() == 2) {
    std::string name = join_steps(steps);
    if (name.ends_with(".git")) name.resize(name.rfind('.'));
    std::optional<HubAddress> named = parse_name(name);
    if (named) named->kind = address.kind;
    return named;
  }
  const std::size_t view = steps.size() > 3 && is_view(steps[2]) ? 2 : 1;
  if (steps.size() < view + 2 || !is_view(steps[view]) || !std::ranges::all_of(steps.first(view), is_name))
    return std::nullopt;
  address.repo = join_steps(steps.first(view));
  take_revision_and_path(steps[view + 1], steps.subspan(view + 2), address);
  return address;
}

HubAddress require_repository(std::optional<HubAddress> address, std::string_view text) {
  if (address) return *std::move(address);
  fail("{} does not name a repository on the Hub. Write owner/name, or hf://owner/name/path for a file.",
       printable(text));
}

}  // namespace

std::optional<HubAddress> parse_hub_address(std::string_view text, const Url& endpoint) {
  constexpr std::string_view kScheme = "hf://";
  if (text.starts_with(kScheme)) return require_repository(parse_uri(text.substr(kScheme.size())), text);
  const std::optional<Url> url = parse_url((contains(text, "://") ? "" : "https://") + std::string(text));
  if (url && is_one_of(split(url->origin, '/').back(), {"huggingface.co", "www.huggingface.co", "hf.co"})) {
    return require_repository(parse_page(url->path), url->origin + url->path);
  }
  if (!contains(text, "://")) return parse_name(text);
  if (!url || url->origin != endpoint.origin || !url->path.starts_with(endpoint.path + '/'))
    return std::nullopt;
  return parse_page(std::string_view(url->path).substr(endpoint.path.size()));
}

}  // namespace weigh
