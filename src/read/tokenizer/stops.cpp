#include "read/tokenizer/stops.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "read/model/config.h"

namespace weigh {
namespace {

// Those of b9222, less "<|end|>" and "</s>", which it passes over in some vocabularies.
// clang-format off
constexpr auto kKnownStops = std::to_array<std::string_view>({
    "<|eot_id|>", "<|im_end|>", "<|return|>", "<|call|>", "<|flush|>", "<|calls|>", "<end_of_turn>", "<|endoftext|>",
    "<|eom_id|>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "<|end_of_text|>", "<end_of_utterance>", "<eos>", "<turn|>",
    "<|tool_response>", "<｜end▁of▁sentence｜>"});
// clang-format on

bool is_known_stop(const Tokenizer& tokenizer, std::string_view text) {
  if (text == "<|end|>") return !tokenizer.id_of("<|return|>") && !tokenizer.id_of("<|flush|>");
  if (text == "</s>") return !tokenizer.id_of("<|tool_response>");
  return std::ranges::find(kKnownStops, text) != kKnownStops.end();
}

}  // namespace

std::vector<std::uint32_t> stops_listed_in(const JsonNode& config) {
  const JsonNode listed = config["eos_token_id"];
  std::vector<std::uint32_t> ids;
  for (const JsonNode& id : listed.is_array() ? listed.items() : std::vector{listed}) {
    if (id.is_number() && id.real() == static_cast<double>(figure_or_zero(id)))
      ids.push_back(static_cast<std::uint32_t>(figure_or_zero(id)));
  }
  return ids;
}

std::set<std::uint32_t> llama_cpp_stops(const Tokenizer& tokenizer) {
  std::set<std::uint32_t> ids;
  for (const char* role : kStopRoles) {
    if (const auto id = tokenizer.special_ids.find(role); id != tokenizer.special_ids.end())
      ids.insert(id->second);
  }
  for (std::uint32_t id = 0; id < tokenizer.tokens.size(); ++id) {
    if (is_known_stop(tokenizer, tokenizer.tokens[id])) ids.insert(id);
  }
  return ids;
}

void assign_stop_roles(Tokenizer& tokenizer) {
  std::set<std::uint32_t> stops = llama_cpp_stops(tokenizer);
  for (const std::uint32_t id : tokenizer.listed_stops) {
    if (id >= tokenizer.tokens.size() || !stops.insert(id).second) continue;
    for (const char* role : kStopRoles) {
      if (tokenizer.special_ids.emplace(role, id).second) break;
    }
  }
}

}  // namespace weigh
