#include "app/page/local_paths.h"

#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "base/core/error.h"
#include "base/core/secrets.h"
#include "base/core/text.h"

namespace weigh {
namespace {

// From each path to what stands for it. A path comes before the folders above it.
using Aliases = std::map<std::string, std::string, std::greater<>>;

bool is_local_path(const std::string& text) {
  std::error_code ignored;
  return contains(text, "/") && !contains(text, "://") &&
         (text.starts_with('/') || text.starts_with('.') ||
          std::filesystem::exists(text.substr(0, text.rfind(':')), ignored));
}

void find_sources(const Json::Value& value, std::set<std::string>& sources) {
  if (value.isObject() && value["source"].isString()) sources.insert(value["source"].asString());
  for (const Json::Value& item : value) find_sources(item, sources);
}

Aliases aliases_in(const Json::Value& root) {
  std::set<std::string> sources;
  find_sources(root, sources);
  std::set<std::string> taken = sources;
  Aliases aliases;
  for (const std::string& source : sources) {
    if (!is_local_path(source)) continue;
    std::string name = public_name(source);
    for (int copy = 2; !taken.insert(name).second; ++copy)
      name = fmt::format("{} ({})", public_name(source), copy);
    aliases[source] = source.ends_with('/') ? name + "/" : name;
    const std::string folder = std::filesystem::path(source).parent_path().string() + "/";
    if (folder.starts_with('/') && folder != "//") aliases.emplace(folder, "");
  }
  // Commands have them quoted.
  for (const auto& [path, name] : Aliases(aliases)) {
    if (contains(path, "'"))
      aliases.emplace(replace_all(path, "'", R"('\'')"), replace_all(name, "'", R"('\'')"));
  }
  return aliases;
}

// Any other path that a message or a model's keys hold, such as the cache's, is known by its first slash.
std::string shorten(std::string_view text, const Aliases& aliases) {
  constexpr std::string_view kBorders = " \t\n'\"`(=";
  std::string shortened;
  while (!text.empty()) {
    const auto alias =
        std::ranges::find_if(aliases, [&](const auto& row) { return text.starts_with(row.first); });
    if (alias != aliases.end()) {
      shortened += alias->second;
      text.remove_prefix(alias->first.size());
    }
    const std::string_view word = text.substr(0, text.find_first_of(kBorders));
    const bool is_path = alias == aliases.end() && word.starts_with('/') && word.rfind('/') > 0;
    shortened += is_path ? public_name(word) : std::string(word);
    shortened += text.substr(word.size(), 1);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return shortened;
}

void shorten_all(Json::Value& value, const Aliases& aliases) {
  if (value.isString() && contains(value.asString(), "/")) value = shorten(value.asString(), aliases);
  for (auto item = value.begin(); item != value.end(); ++item) {
    // These hold tensors' names, and the checks' prompts and answers.
    const std::string key = item.name();
    if (key != "parts" && key != "checks") shorten_all(*item, aliases);
  }
}

}  // namespace

std::string without_local_paths(std::string_view json) {
  Json::Value root;
  std::string fault;
  if (!std::unique_ptr<Json::CharReader>(Json::CharReaderBuilder().newCharReader())
           ->parse(json.data(), json.data() + json.size(), &root, &fault))
    fail_usage("a page's data is not JSON ({}). Give it a command's result as it is.", trim(fault));
  shorten_all(root, aliases_in(root));
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "";
  return Json::writeString(builder, root);
}

}  // namespace weigh
