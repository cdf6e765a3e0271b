#include "read/hub/settings.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/environment.h"
#include "base/io/pipe_copy.h"

namespace weigh {
namespace {

constexpr double kMaxTimeoutSeconds = 86400;

bool is_switched_on(const char* variable) {
  const std::string value = to_lower(environment(variable));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

void read_timeout(const char* variable, std::chrono::seconds& timeout) {
  const std::string text(trim(environment(variable)));
  if (text.empty()) return;
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0)) {
    fail("{} is '{}', which is not a number of seconds. Correct it or unset it.", variable, printable(text));
  }
  timeout = std::chrono::seconds(static_cast<long>(std::ceil(std::min(seconds, kMaxTimeoutSeconds))));
}

std::string hub_home() { return path_setting("HF_HOME", cache_home() + "/huggingface"); }

Token read_token() {
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    Token token{std::string(trim(environment(variable))), variable};
    if (!token.value.empty()) return token;
  }
  const std::string path = path_setting("HF_TOKEN_PATH", hub_home() + "/token");
  std::string text;
  if (std::error_code absent; std::filesystem::is_regular_file(path, absent) || is_inherited_pipe(path))
    std::getline(std::ifstream(path), text, '\0');
  return {std::string(trim(text)), path};
}

}  // namespace

Url hub_endpoint() {
  const std::string chosen(trim(environment("HF_ENDPOINT")));
  std::optional<Url> url = parse_url(chosen.empty() ? "https://huggingface.co" : chosen);
  if (!url) fail("HF_ENDPOINT is not a web address. It should start with https:// or http://.");
  while (url->path.ends_with('/')) url->path.pop_back();
  return *url;
}

HttpSettings anonymous_settings(const NetworkHooks& hooks) {
  HttpSettings settings{.hooks = hooks};
  read_timeout("HF_HUB_ETAG_TIMEOUT", settings.metadata_timeout);
  read_timeout("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
  read_timeout("WEIGH_PATIENCE", settings.patience);
  return settings;
}

std::string offline_switch() {
  for (const char* variable : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    if (is_switched_on(variable)) return variable;
  }
  return "";
}

std::string hub_cache_folder() {
  return path_setting("HF_HUB_CACHE", path_setting("HUGGINGFACE_HUB_CACHE", hub_home() + "/hub"));
}

std::vector<std::string> ollama_folders() {
  const std::string chosen = path_setting("OLLAMA_MODELS", "");
  if (!chosen.empty()) return {chosen};
  return {environment("HOME") + "/.ollama/models", "/usr/share/ollama/.ollama/models"};
}

Url ollama_registry() {
  const std::string chosen(trim(environment("WEIGH_OLLAMA_REGISTRY")));
  const std::optional<Url> url = parse_url(chosen.empty() ? "https://registry.ollama.ai" : chosen);
  if (!url) fail("WEIGH_OLLAMA_REGISTRY is not a web address. It should start with https:// or http://.");
  return *url;
}

bool may_carry_token(const Url& endpoint) {
  const auto is_at = [&](const std::string& host) {
    return endpoint.origin == "http://" + host || endpoint.origin.starts_with("http://" + host + ":");
  };
  return endpoint.origin.starts_with("https://") || is_at("127.0.0.1") || is_at("localhost") ||
         is_at("[::1]") || is_switched_on("WEIGH_TOKEN_OVER_HTTP");
}

Token find_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  Token token = read_token();
  if (!std::ranges::all_of(token.value, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(
        "the token in {} has a space or a character that no token has. Copy it again from "
        "https://huggingface.co/settings/tokens.",
        token.where);
  }
  return token;
}

}  // namespace weigh
