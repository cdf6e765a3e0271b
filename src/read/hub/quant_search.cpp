#include "read/hub/quant_search.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <json/json.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "read/hub/header_cache.h"
#include "read/hub/settings.h"

namespace weigh {
namespace {

constexpr std::size_t kMostRepositories = 4;
constexpr std::uint64_t kFreshSeconds = 86'400;
constexpr std::chrono::seconds kSearchTimeout{3};

JsonNode quants_of_base(const HubApi& hub, const std::string& base,
                        const std::vector<std::string_view>& tags) {
  return ask_api(hub, fmt::format("models?filter={}{}&sort=downloads&limit={}",
                                  percent_encode("base_model:quantized:" + base),
                                  tags.size() == 1 ? fmt::format("&filter={}", tags.front()) : "",
                                  tags.size() == 1 ? 10 : 100));
}

// {"time": SECONDS, "repositories": [{"name": ..., "downloads": N, "files": {PATH: BYTES}}]}
std::string search_hub(const HubApi& hub, const std::vector<std::string_view>& tags) {
  JsonNode found = quants_of_base(hub, hub.address.repo, tags);
  if (!found.is_array()) fail("the Hub has no search.");
  // The filter needs the name in its own letter case.
  if (found.items().empty()) {
    const std::string name = ask_api(hub, "models/" + hub.address.repo)["id"].text_or(hub.address.repo);
    if (name != hub.address.repo) found = quants_of_base(hub, name, tags);
  }
  Json::Value answer;
  answer["time"] = Json::Int64{std::time(nullptr)};
  Json::Value& repositories = answer["repositories"] = Json::arrayValue;
  for (const JsonNode& entry : found.items()) {
    const std::string name = entry["id"].text();
    const bool is_wanted = std::ranges::any_of(
        entry["tags"].items(), [&](const JsonNode& tag) { return std::ranges::count(tags, tag.text()) > 0; });
    if (repositories.size() == kMostRepositories) break;
    if (!is_wanted || parse_hub_address(name, hub_endpoint()) != HubAddress{.repo = name}) continue;
    Json::Value& repository = repositories.append(Json::objectValue);
    repository["name"] = name;
    repository["downloads"] = Json::UInt64{entry["downloads"].count_or(0)};
    for (const JsonNode& file :
         ask_api(hub, fmt::format("models/{}/revision/main?blobs=true", name))["siblings"].items())
      repository["files"][file["rfilename"].text()] = Json::UInt64{file["size"].count_or(0)};
  }
  return Json::writeString(Json::StreamWriterBuilder(), answer);
}

}  // namespace

std::vector<QuantRepository> find_quant_repositories(const std::string& base,
                                                     const std::vector<std::string_view>& tags,
                                                     const NetworkHooks& hooks) try {
  if (!offline_switch().empty()) return {};
  const HubAddress address{.repo = base};
  const HeaderCache cache(hub_endpoint(), address);
  const std::string key = fmt::format("quants v1 {}", fmt::join(tags, " "));
  JsonNode answer = JsonNode::parse(cache.load(key).value_or("{}"), "the cached search");
  if (static_cast<std::uint64_t>(std::time(nullptr)) - answer["time"].count_or(0) > kFreshSeconds) {
    HubApi hub = connect_to_hub(address, hub_endpoint(), hooks, kSearchTimeout);
    hub.is_patient = false;
    const std::string text = search_hub(hub, tags);
    cache.store(key, text);
    answer = JsonNode::parse(text, "the search");
  }
  std::vector<QuantRepository> repositories;
  for (const JsonNode& entry : answer["repositories"].items()) {
    QuantRepository& repository =
        repositories.emplace_back(QuantRepository{entry["name"].text(), entry["downloads"].count()});
    for (const std::string& path : entry["files"].keys())
      repository.files.push_back({path, entry["files"][path].count()});
  }
  return repositories;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kCancelled) throw;
  return {};
}

}  // namespace weigh
