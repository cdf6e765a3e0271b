// The tokens at which generation ends.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "base/core/json_node.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {

// llama.cpp stops at the token of each. It takes the last three for marks between the files of a prompt
// that is to be filled in.
inline constexpr std::array kStopRoles = {"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"};

// Those of a config's "eos_token_id", which is a number or a list.
std::vector<std::uint32_t> stops_listed_in(const JsonNode& config);

// Where llama.cpp stops: at the tokens of those roles, and at some that it knows by their text.
std::set<std::uint32_t> llama_cpp_stops(const Tokenizer& tokenizer);

// Gives listed stops that llama.cpp would run past the roles that are free.
void assign_stop_roles(Tokenizer& tokenizer);

}  // namespace weigh
