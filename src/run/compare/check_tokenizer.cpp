#include <algorithm>
#include <array>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/formats/side_files.h"
#include "read/tokenizer/stops.h"
#include "read/tokenizer/tokenizer.h"
#include "run/compare/checks.h"

namespace weigh {
namespace {

// What chat templates close the assistant's turn with, where they do not write the end-of-text token.
constexpr std::array kTurnEnds = {
    "<|im_end|>", "<|eot_id|>", "<|eot|>",         "<end_of_turn>",         "<turn|>",
    "<|end|>",    "<|return|>", "<|end_of_turn|>", "<|END_OF_TURN_TOKEN|>", "<｜end▁of▁sentence｜>"};

bool writes_text(const Model& model) {
  if (is_gguf(model))
    return model.checkpoint.metadata.count_or(model.architecture.name + ".attention.causal", 1) != 0;
  const std::string classes = model.config.root["architectures"].dump();
  return model.config.family != nullptr || contains(classes, "CausalLM") || contains(classes, "LMHeadModel");
}

// A base model needs neither a template nor a token that ends a turn.
Outcome outcome_if_chat_is_broken(const Source& source) {
  const std::string name = to_lower(fmt::format(
      "-{}-{}-", short_name(source), source.model.checkpoint.metadata.text_or("general.name", "")));
  return contains(name, "instruct") || contains(name, "-chat") || contains(name, "-it-") ? Outcome::kFail
                                                                                         : Outcome::kWarn;
}

Finding check_size(const Model& model, const Tokenizer& tokenizer) {
  const Weight* embedding = token_embedding(model);
  if (embedding == nullptr) return {Outcome::kSkip, "there is no token embedding to compare it with"};
  const std::uint64_t rows = embedding->shape.front();
  std::uint64_t tokens = tokenizer.tokens.size();
  // Gemma 3's text models share their tokenizer with those that see, and have no row for its last token.
  if (tokens == rows + 1 && tokenizer.tokens.back() == "<image_soft_token>") --tokens;
  const std::string figures =
      fmt::format("{} tokens for {} embedding rows", format_exact(tokens), format_exact(rows));
  if (is_gguf(model) && tokens != rows)
    return {Outcome::kFail, figures + "; llama.cpp needs them equal. Convert the model again"};
  if (tokens > rows)
    return {Outcome::kFail, figures + ". Use the model's own tokenizer, or resize the embedding"};
  // Embeddings are padded to a round size.
  if (rows - tokens > std::max<std::uint64_t>(1024, rows / 20))
    return {Outcome::kWarn, figures + ". It may be another model's tokenizer"};
  return {Outcome::kPass, figures};
}

Finding check_template(const Source& source, const Tokenizer& tokenizer) {
  const bool has_one = std::ranges::any_of(tokenizer.chat_templates,
                                           [](const auto& named) { return !trim(named.second).empty(); });
  if (has_one) return {Outcome::kPass, "there is a chat template"};
  if (!writes_text(source.model)) return {Outcome::kSkip, "this kind of model needs none"};
  return {outcome_if_chat_is_broken(source),
          "there is no chat template. Unless this is a base model, copy it from the original"};
}

std::set<std::uint64_t> stop_ids(const Source& source, const Tokenizer& tokenizer) {
  std::set<std::uint64_t> ids;
  for (const char* role : kStopRoles) {
    if (const auto id = tokenizer.special_ids.find(role); id != tokenizer.special_ids.end())
      ids.insert(id->second);
  }
  ids.insert(tokenizer.listed_stops.begin(), tokenizer.listed_stops.end());
  for (const JsonNode& config : {source.model.config.root, source.model.config.text}) {
    for (const std::uint32_t id : stops_listed_in(config)) ids.insert(id);
  }
  return ids;
}

Finding check_end_of_turn(const Source& source, const Tokenizer& tokenizer) {
  std::string templates;
  for (const auto& [name, text] : tokenizer.chat_templates) templates += text;
  if (templates.empty() && !writes_text(source.model))
    return {Outcome::kSkip, "this kind of model needs none"};
  std::vector<std::string> stops;
  for (const std::uint64_t id : stop_ids(source, tokenizer)) {
    if (id < tokenizer.tokens.size()) stops.push_back(tokenizer.tokens[id]);
  }
  if (stops.empty())
    return {Outcome::kFail, "no token of the vocabulary ends generation. Set the end-of-text token"};
  const std::string stops_at = "generation stops at " + join(stops, ", ");
  std::string turn_end;
  for (const std::string_view marker : kTurnEnds) {
    if (!contains(templates, marker)) continue;
    if (std::ranges::count(stops, marker) > 0) return {Outcome::kPass, stops_at};
    turn_end = marker;
  }
  if (turn_end.empty()) return {Outcome::kPass, stops_at};
  if (std::ranges::count(tokenizer.tokens, turn_end) == 0) {
    return {Outcome::kFail,
            fmt::format("the template ends a turn with {}, which is no token. Use the model's own template",
                        turn_end)};
  }
  return {outcome_if_chat_is_broken(source),
          fmt::format("the template ends a turn with {}, but {}. Add it to the end-of-text tokens", turn_end,
                      stops_at)};
}

}  // namespace

std::vector<Check> check_tokenizer(const Source& source) {
  const Finding none{Outcome::kSkip, "there is no tokenizer"};
  std::vector<Check> checks = {{"tokenizer", none}, {"chat_template", none}, {"end_of_turn", none}};
  try {
    const Tokenizer tokenizer = read_any_tokenizer(*source.files, source.folder, source.model);
    if (tokenizer.tokens.empty()) {
      if (token_embedding(source.model) != nullptr)
        checks[0].finding = {Outcome::kWarn,
                             "there is no tokenizer that weigh reads, though the model embeds tokens"};
      return checks;
    }
    checks[0].finding = check_size(source.model, tokenizer);
    checks[1].finding = check_template(source, tokenizer);
    checks[2].finding = check_end_of_turn(source, tokenizer);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput || source.model.checkpoint.files.front().source->is_remote()) throw;
    return {{"tokenizer", {Outcome::kFail, error.what()}}};
  }
  return checks;
}

}  // namespace weigh
