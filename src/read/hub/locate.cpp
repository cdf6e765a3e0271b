#include "read/hub/locate.h"

#include <filesystem>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/local_file.h"
#include "base/io/local_folder.h"
#include "base/io/web_folder.h"
#include "read/hub/address.h"
#include "read/hub/ollama.h"
#include "read/hub/repository.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::optional<Location> locate_path(std::string_view source) {
  const fs::path path(source);
  std::error_code error;
  if (fs::is_directory(path, error)) return Location{.files = local_folder(path), .label = path.string()};
  // A signed address can be longer than any path, and must not be repeated in a message.
  if (error && contains(source, "://")) return std::nullopt;
  if (!open_local_file(path)) return std::nullopt;
  return Location{local_folder(path.parent_path()), path.filename().string(), path.string()};
}

// "folder:Q4_K_M"
std::optional<Location> locate_set_in_folder(std::string_view source) {
  const std::size_t colon = source.rfind(':');
  std::error_code error;
  if (colon == std::string_view::npos || contains(source, "://")) return std::nullopt;
  const std::string folder(source.substr(0, colon));
  if (!fs::is_directory(folder, error)) return std::nullopt;
  return Location{
      .files = local_folder(folder), .label = folder, .quant = std::string(source.substr(colon + 1))};
}

std::optional<Location> locate_off_hub(std::string_view source, const NetworkHooks& hooks) {
  if (std::optional<Location> location = locate_path(source)) return location;
  for (const std::string_view start : {"ollama:", "https://ollama.com/library/", "https://ollama.com/"}) {
    if (source.starts_with(start)) return require_ollama_model(source.substr(start.size()), hooks);
  }
  if (std::optional<Location> location = locate_set_in_folder(source)) return location;
  if (contains(source, "/")) return std::nullopt;
  // Without a tag, it is more likely a slip than a name in the registry.
  return contains(source, ":") && !contains(source, "\\") ? require_ollama_model(source, hooks)
                                                          : find_ollama_model(source);
}

Location locate_url(std::string_view source, const NetworkHooks& hooks) {
  const std::optional<Url> url = parse_url(std::string(source));
  if (!url) {
    fail("the {}:// address cannot be read. Give a well-formed http://, https:// or hf:// address.",
         printable(source.substr(0, source.find("://"))));
  }
  return {web_folder(*url, anonymous_settings(hooks)), named_file(*url), url->origin + url->path};
}

[[noreturn]] void fail_unknown(std::string_view source) {
  const std::string shown = printable(source);
  if (!contains(source, "/")) {
    fail(
        "'{}' is not a file, a folder, a built-in profile or a model that Ollama has pulled. A model on the "
        "Hub is owner/name, like Qwen/Qwen3-8B, and one in Ollama's registry like qwen3:8b.",
        shown);
  }
  const bool may_mean_hub =
      !source.starts_with('/') && !source.starts_with('.') && split(source, '/').size() > 2;
  fail("there is no file or folder at '{}'. Check the path{}.", shown,
       may_mean_hub ? fmt::format(", or write hf://{} if it is on the Hub", shown) : "");
}

}  // namespace

Location locate(std::string_view source, std::string_view revision, const NetworkHooks& hooks) {
  std::optional<Location> location = locate_off_hub(source, hooks);
  if (!location) {
    const Url endpoint = hub_endpoint();
    if (std::optional<HubAddress> address = parse_hub_address(source, endpoint)) {
      if (address->revision.empty()) address->revision = revision;
      if (!revision.empty() && address->revision != revision) {
        fail_usage("the source names revision '{}', but --revision is '{}'. Give only one.",
                   printable(address->revision), printable(revision));
      }
      return locate_on_hub(*address, endpoint, hooks);
    }
    if (!contains(source, "://")) fail_unknown(source);
    location = locate_url(source, hooks);
  }
  if (!revision.empty())
    location->warnings.emplace_back("--revision is ignored: only models on the Hub have revisions.");
  return *std::move(location);
}

}  // namespace weigh
