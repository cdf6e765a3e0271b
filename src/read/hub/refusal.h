// Tells the Hub's refusals apart.
#pragma once

#include <string>

#include "base/io/http_reply.h"
#include "read/hub/address.h"
#include "read/hub/settings.h"

namespace weigh {

// True when the repository and revision may be fine, and only the file is not there.
bool is_missing_file(const HttpReply& reply);

// The cause and the next step. Never holds the token, even if the server repeats it.
std::string explain_refusal(const HttpReply& reply, const HubAddress& address, const Url& endpoint,
                            const Token& token);

}  // namespace weigh
