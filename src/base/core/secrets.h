// Takes the secrets out of web addresses: a user and password, and a query, which may hold a signature.
#pragma once

#include <string>
#include <string_view>

namespace weigh {

// For any text, with any number of addresses in it. Every Error's message passes through here.
std::string without_secrets(std::string_view text);

// The last step of a path or an address, which tells nothing of the user's machine or account. It is all of
// an input's name that may go into an output.
std::string public_name(std::string_view path_or_address);

}  // namespace weigh
