// The tokens at which generation ends.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "base/core/json_node.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {

// Those of a config's "eos_token_id", which is a number or a list.
std::vector<std::uint32_t> stops_listed_in(const JsonNode& config);

// Where llama.cpp stops: at the end-of-text, -turn and -message tokens, and at some that it knows by their
// text.
std::set<std::uint32_t> llama_cpp_stops(const Tokenizer& tokenizer);

// Gives listed stops that llama.cpp would run past the end-of-turn and -message roles, as far as those are
// free.
void assign_stop_roles(Tokenizer& tokenizer);

}  // namespace weigh
