#include "app/server/orders.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "app/report/json_output.h"
#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/text.h"
#include "read/hub/model_search.h"
#include "read/source/profiles.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostSuggestions = 8;
constexpr std::string_view kMachineOptions =
    "gpu gpus vram ram context kv-type runtime ram-bandwidth sequences ubatch flash-attn utilization ";

std::string allowed_options(const std::string& command) {
  if (command == "view") return std::string(kMachineOptions) + "revision";
  if (command == "fit") return std::string(kMachineOptions);
  if (command == "pick") return std::string(kMachineOptions) + "revision to no-projector allow";
  if (command == "quantize") return "revision to no-projector no-mtp ollama context allow";
  fail_usage("the page cannot run '{}'. Run it in a terminal.", command);
}

// One that the command line takes as it is, and never for an option.
std::string plain_word(const JsonNode& node) {
  std::string word(trim(node.text()));
  if (word.empty() || word.starts_with('-') || word.find('\0') != std::string::npos)
    fail_usage("'{}' is empty or starts with a dash. Write a path with ./ before it.", word);
  return word;
}

std::vector<std::string> words_of(const std::string& command, const JsonNode& order) {
  const std::string allowed = allowed_options(command);
  std::vector<std::string> words = {command};
  if (order["source"] || command != "fit") words.push_back(plain_word(order["source"]));
  for (const std::string& name : order["options"].keys()) {
    if (name.empty() || std::ranges::count(split(allowed, ' '), name) == 0)
      fail_usage("the page cannot give {} the option --{}. Run it in a terminal.", command, name);
    const JsonNode value = order["options"][name];
    if (name == "ollama" || name.starts_with("no-")) {
      if (value.flag()) words.push_back("--" + name);
    } else {
      words.push_back(fmt::format("--{}={}", name, plain_word(value)));
    }
  }
  return words;
}

// Profiles, and models in the folder that is served.
std::vector<std::string> names_here(const std::string& text) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(".", ignored)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".gguf" || path.extension() == ".safetensors" ||
        fs::exists(path / "config.json", ignored))
      names.push_back(path.filename());
  }
  std::ranges::sort(names);
  for (const Profile& profile : all_profiles()) names.emplace_back(profile.name);
  std::erase_if(names, [&](const std::string& name) { return !contains(to_lower(name), to_lower(text)); });
  names.resize(std::min(names.size(), kMostSuggestions));
  return names;
}

std::string names_json(const std::vector<std::string>& names) {
  Json::Value root;
  root["names"] = json_list(names, printable);
  return finish_json(std::move(root), {});
}

}  // namespace

JobOrder parse_order(std::string_view body) {
  const JsonNode order = JsonNode::parse(body, "the request");
  const std::string command = order["command"].text();
  if (command == "suggest")
    return {[text = order["source"].text()](Call&) { return names_json(names_here(text)); }};
  if (command == "view" || command == "profile")
    return {[words = words_of("view", order), is_profile = command == "profile"](Call& call) {
      if (is_profile && find_profile(words[1]) == nullptr)
        fail_usage("there is no profile '{}'. `weigh profiles` lists them.", words[1]);
      return call.view_for_server(words, is_profile);
    }};
  if (command == "search") {
    return {[text = order["source"].text()](Call& call) {
      return names_json(search_models(text, {.cancelled = [&] { return call.is_cancelled(); }}));
    }};
  }
  return {[words = words_of(command, order)](Call& call) { return call.run(words); },
          command == "quantize" || command == "pick"};
}

}  // namespace weigh
