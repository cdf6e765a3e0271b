// The Hub's address, the token and the timeouts, from the variables that the Hub's own client reads.
#pragma once

#include <string>

#include "io/http_client.h"
#include "io/url.h"

namespace weigh {

// HF_ENDPOINT or https://huggingface.co. Its path has no final '/'.
Url hub_endpoint();

// HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT, without a token.
HttpSettings anonymous_settings(const NetworkHooks& hooks);

struct Token {
  std::string value;  // empty when there is none
  std::string where;  // the variable or file that held it
};

// HF_TOKEN, HUGGING_FACE_HUB_TOKEN, then the file that `hf auth login` writes.
Token find_token();

}  // namespace weigh
