// The Hub's address, the token, timeouts and caches, from the variables that the Hub's own client reads.
#pragma once

#include <string>
#include <vector>

#include "base/io/http_client.h"
#include "base/io/url.h"

namespace weigh {

// HF_ENDPOINT or https://huggingface.co. Its path has no final '/'.
Url hub_endpoint();

// HF_HUB_ETAG_TIMEOUT, HF_HUB_DOWNLOAD_TIMEOUT and WEIGH_PATIENCE, without a token.
HttpSettings anonymous_settings(const NetworkHooks& hooks);

// The variable that forbids requests to the Hub; empty when none does.
std::string offline_switch();

// Where the Hub's own client keeps its downloads: HF_HUB_CACHE, or hub/ in HF_HOME.
std::string hub_cache_folder();
// OLLAMA_MODELS, or else the user's store and that of the Linux service.
std::vector<std::string> ollama_folders();
// WEIGH_OLLAMA_REGISTRY, or Ollama's own.
Url ollama_registry();

struct Token {
  std::string value;  // empty when there is none
  std::string where;  // the variable or file that held it
};

// Anyone on the way can read a plain http:// request. So that carries a token only on this machine, unless
// WEIGH_TOKEN_OVER_HTTP is set.
bool may_carry_token(const Url& endpoint);

// HF_TOKEN, HUGGING_FACE_HUB_TOKEN, then the file that `hf auth login` writes.
Token find_token();

}  // namespace weigh
