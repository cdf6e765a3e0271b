#include "plan/recipe/text_keys.h"

#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/recipe/dense_modules.h"
#include "read/chat/renderer.h"
#include "read/tokenizer/encoder_tokenizers.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {
namespace {

std::string tokenizer_key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

bool is_word_piece(const Metadata& metadata) {
  return metadata.text_or(tokenizer_key("model"), "") == kWordPiece;
}

TokenKind kind_at(const Metadata& metadata, std::uint64_t id) {
  return static_cast<TokenKind>(metadata.count_or(tokenizer_key("token_type"), 1, id));
}

// What llama.cpp adds in the role of "bos", "eos" or "sep".
TokenIds added_as(const Metadata& metadata, const std::string& role) {
  const MetadataValue* id = metadata.find(tokenizer_key((role == "sep" ? "seperator" : role) + "_token_id"));
  if (id == nullptr || metadata.count_or(tokenizer_key("add_" + role + "_token"), 0) == 0) return {};
  return {static_cast<std::uint32_t>(id->count_at().value_or(0))};
}

// Latin, Greek and Cyrillic letters take one or two bytes.
bool may_have_case(std::string_view word) {
  return std::ranges::any_of(
      word, [](unsigned char byte) { return std::isalpha(byte) != 0 || (byte >= 0xc3 && byte <= 0xd6); });
}

// llama.cpp seeks added tokens before it lowers the text, and ordinary ones after.
void lower_added_words(const TextFrame& frame, Metadata& metadata, Usage& usage,
                       std::vector<std::string>& warnings) {
  const std::vector<std::string_view> stored = stored_tokens(metadata);
  std::vector<std::string> tokens(stored.begin(), stored.end());
  std::set<std::string> taken(tokens.begin(), tokens.end());
  std::vector<std::int32_t> kinds(tokens.size());
  std::string lowered;
  std::string left;
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    std::string& token = tokens[id];
    TokenKind kind = kind_at(metadata, id);
    if (kind == TokenKind::kUserDefined && !frame.literal_tokens.contains(token) && may_have_case(token)) {
      const bool is_one_word =
          std::ranges::all_of(token, [](unsigned char byte) { return std::isalnum(byte) != 0; });
      if (is_one_word && taken.insert(marking_starts(to_lower(token))).second) {
        lowered = std::exchange(token, marking_starts(to_lower(token)));
        kind = TokenKind::kNormal;
      } else {
        left = token;
      }
    }
    kinds[id] = static_cast<std::int32_t>(kind);
  }
  if (!left.empty())
    usage.approximations.push_back(fmt::format(
        "the tokenizer finds added words such as '{:.60}' in any letter case, and llama.cpp only as they are "
        "stored",
        left));
  if (lowered.empty()) return;
  metadata.set(tokenizer_key("tokens"), MetadataValue::array(tokens));
  metadata.set(tokenizer_key("token_type"), MetadataValue::array(kinds));
  warnings.push_back(
      fmt::format("Added words such as '{:.60}' match in any letter case, as in the original. A longer word "
                  "that holds one gets other tokens.",
                  lowered));
}

// The chat template's text, with each turn's content left as its slot.
std::string rendered_turns(const SentenceModel& model, const Metadata& metadata, const std::string& prompt,
                           std::vector<std::pair<std::string, std::string>> turns) {
  const std::vector<std::pair<std::string, std::string>> slots = turns;
  if (!prompt.empty()) turns.emplace(turns.begin(), "system", prompt);
  const bool is_flat = model.transformer["modality_config"]["message"]["format"].text_or("") != "structured";
  const JsonNode options = model.transformer["processing_kwargs"]["chat_template"];
  Json::Value keywords(Json::objectValue);
  std::vector<ChatMessage> messages;
  for (const auto& [role, text] : turns) {
    messages.push_back({role, text});
    if (is_flat) continue;
    Json::Value& message = keywords["messages"].append(Json::objectValue);
    message["role"] = role;
    message["content"][0]["type"] = "text";
    message["content"][0]["text"] = text;
  }
  ChatTemplate chat = chat_template_of(metadata);
  if (const std::string chosen = options["chat_template"].text_or("default"); chosen != "default")
    chat.jinja = metadata.text_or("tokenizer.chat_template." + chosen, chosen);
  const ChatRequest request{
      .messages = messages,
      .keywords = JsonNode::parse(keywords.toStyledString(), "the texts").over(options).dump()};
  std::string text;
  try {
    const DatedText dated = ChatRenderer(chat).render(request, 0);
    if (!dated.time_formats.empty()) fail("it asks for the date");
    text = dated.text;
  } catch (const Error& error) {
    refuse_modules(fmt::format("this model's texts go through a chat template ({})", error.what()));
  }
  for (const auto& [role, slot] : slots) {
    if (!contains(text, slot) || text.find(slot) != text.rfind(slot))
      refuse_modules("this model's chat template rewrites, repeats or drops its texts");
  }
  return text;
}

}  // namespace

std::vector<std::string_view> stored_tokens(const Metadata& metadata) {
  const MetadataValue* stored = metadata.find(tokenizer_key("tokens"));
  return stored != nullptr ? stored->strings() : std::vector<std::string_view>();
}

void set_rerank_template(Metadata& metadata, std::string_view text) {
  const MetadataValue* listed = metadata.find("tokenizer.chat_templates");
  std::vector<std::string> names;
  if (listed != nullptr) {
    for (const std::string_view name : listed->strings()) names.emplace_back(name);
  }
  names.emplace_back("rerank");
  remove_repeats(names);
  metadata.set("tokenizer.chat_template.rerank", MetadataValue::string(text));
  metadata.set("tokenizer.chat_templates", MetadataValue::array(names));
}

void frame_texts(const TextFrame& frame, Metadata& metadata, Usage& usage) {
  if (frame.composes) metadata.set(tokenizer_key("normalizer.nfc"), MetadataValue::boolean(true));
  if (!frame.is_stated) return;
  const std::size_t tokens = stored_tokens(metadata).size();
  for (const bool is_end : {false, true}) {
    const TokenIds& ids = frame.single[is_end ? 1 : 0];
    const std::string role = is_end ? "eos" : "bos";
    if (ids.size() > 1 || (ids.empty() && is_word_piece(metadata)))
      usage.approximations.push_back(
          fmt::format("the tokenizer puts {} tokens {} each text, and llama.cpp one", ids.size(),
                      is_end ? "after" : "before"));
    metadata.set(tokenizer_key("add_" + role + "_token"), MetadataValue::boolean(!ids.empty()));
    if (ids.empty()) continue;
    const std::uint32_t id = is_end ? ids.back() : ids.front();
    if (id >= tokens)
      fail(
          "the tokenizer adds the token {} to each text, but the embedding has only {} rows. Use the "
          "tokenizer that this model was trained with.",
          id, tokens);
    metadata.set(tokenizer_key(role + "_token_id"), MetadataValue::u32(id));
    if (is_end && is_word_piece(metadata))
      metadata.set(tokenizer_key("seperator_token_id"), MetadataValue::u32(id));
  }
}

void frame_pairs(const TextFrame& frame, Metadata& metadata, Usage& usage) {
  TokenIds between = added_as(metadata, "eos");
  std::ranges::copy(added_as(metadata, "sep"), std::back_inserter(between));
  if (!frame.is_stated ||
      frame.pair == std::vector{added_as(metadata, "bos"), between, added_as(metadata, "eos")})
    return;
  // A template is tokenized whole, so only special tokens keep its parts apart.
  const std::vector<std::string_view> tokens = stored_tokens(metadata);
  bool is_spelled = !frame.pair[1].empty();
  std::vector<std::string> gaps;
  for (const TokenIds& ids : frame.pair) {
    std::string& gap = gaps.emplace_back();
    for (const std::uint32_t id : ids) {
      is_spelled = is_spelled && id < tokens.size() && kind_at(metadata, id) != TokenKind::kNormal;
      if (is_spelled) gap += tokens[id];
    }
  }
  if (is_spelled)
    return set_rerank_template(metadata, gaps[0] + "{query}" + gaps[1] + "{document}" + gaps[2]);
  usage.approximations.emplace_back(
      "the tokenizer joins a query and a document otherwise than llama.cpp can");
}

void follow_letter_case(const SentenceModel& model, const TextFrame& frame, Metadata& metadata, Usage& usage,
                        std::vector<std::string>& warnings) {
  const bool lowers_first = model.transformer["do_lower_case"].flag_or(false);
  const std::string key = tokenizer_key("normalizer.lowercase");
  if (!is_word_piece(metadata)) {
    if (lowers_first)
      usage.approximations.emplace_back(
          "sentence-transformers puts all text into lower case for this model, and llama.cpp does not");
    return;
  }
  if (lowers_first && metadata.find(key) != nullptr) metadata.set(key, MetadataValue::boolean(true));
  if (metadata.count_or(key, 1) != 0) lower_added_words(frame, metadata, usage, warnings);
}

void add_prompts(const SentenceModel& model, bool ranks, Metadata& metadata, Usage& usage) {
  const JsonNode prompts = model.settings["prompts"];
  const std::string usual_name = model.settings["default_prompt_name"].text_or("");
  const std::string usual = prompts[usual_name].text_or("");
  if (model.uses_chat_template && ranks)
    return set_rerank_template(
        metadata, rendered_turns(model, metadata, usual, {{"query", "{query}"}, {"document", "{document}"}}));
  const auto add = [&](const std::string& name, const std::string& text) {
    Prompt prompt{name, text};
    if (model.uses_chat_template) {
      const std::string slot = "{the text}";
      const std::string whole = rendered_turns(model, metadata, text, {{"user", slot}});
      prompt = {name, whole.substr(0, whole.find(slot)), whole.substr(whole.find(slot) + slot.size())};
    }
    if (!prompt.before.empty() || !prompt.after.empty()) usage.prompts.push_back(std::move(prompt));
  };
  add("", usual);
  for (const std::string& name : prompts.keys()) {
    if (const std::string text = prompts[name].text_or(""); text != usual && !text.empty()) add(name, text);
  }
}

}  // namespace weigh
