#include "model/tokenizer.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "formats/side_files.h"
#include "formats/tokenizer_json.h"
#include "formats/vocabulary.h"
#include "model/pre_tokenizer.h"

namespace weigh {
namespace {

// Many releases forget to flag their control tokens as special.
bool looks_like_control(std::string_view text) {
  const auto between = [&](std::string_view open, std::string_view close) {
    return text.starts_with(open) && text.ends_with(close);
  };
  return between("<|", "|>") || between("<｜", "｜>") || between("<unused", ">") || text == "<pad>" ||
         text == "<mask>" || text == "<2mass>" || text == "[@BOS@]";
}

void add_token(Tokenizer& tokenizer, std::uint64_t id, const JsonNode& token) {
  if (id >= kMaxTokens) fail("{} has the impossible id {}. Download the file again.", token.where(), id);
  if (id >= tokenizer.tokens.size()) {
    tokenizer.tokens.resize(id + 1);
    tokenizer.kinds.resize(id + 1, TokenKind::kUnused);
  }
  tokenizer.tokens[id] = token["content"].text();
  const bool is_control = token["special"].flag_or(false) || looks_like_control(tokenizer.tokens[id]);
  tokenizer.kinds[id] = is_control ? TokenKind::kControl : TokenKind::kUserDefined;
}

// A token's name in the tokenizer's own files outranks the number in config.json.
void find_special_ids(Tokenizer& tokenizer, const JsonNode& names, const Config& config) {
  for (const std::string role : {"bos", "eos", "unk", "pad", "sep"}) {
    const JsonNode name = names[role + "_token"];
    const std::string text = (name.is_object() ? name["content"] : name).text_or("");
    const auto named = text.empty() ? tokenizer.tokens.end() : std::ranges::find(tokenizer.tokens, text);
    JsonNode number =
        config[role + "_token_id"] ? config[role + "_token_id"] : config.root[role + "_token_id"];
    if (number.is_array() && !number.items().empty()) number = number.items().front();
    if (named != tokenizer.tokens.end()) {
      tokenizer.special_ids[role] = static_cast<std::uint32_t>(named - tokenizer.tokens.begin());
    } else if (number.is_number() && number.real() >= 0 && number.count() < tokenizer.tokens.size()) {
      tokenizer.special_ids[role] = static_cast<std::uint32_t>(number.count());
    }
  }
}

void read_post_processor(Tokenizer& tokenizer, const JsonNode& processor) {
  for (const JsonNode& inner : processor["processors"].items()) read_post_processor(tokenizer, inner);
  const std::vector<JsonNode> parts = processor["single"].items();
  if (parts.empty()) return;
  tokenizer.adds_bos = static_cast<bool>(parts.front()["SpecialToken"]);
  tokenizer.adds_eos = static_cast<bool>(parts.back()["SpecialToken"]);
}

void read_chat_templates(Tokenizer& tokenizer, const JsonNode& stored) {
  if (stored.is_string()) {
    tokenizer.chat_templates["default"] = stored.text();
    return;
  }
  for (const JsonNode& named : stored.items())
    tokenizer.chat_templates[named["name"].text()] = named["template"].text();
}

std::vector<SourcePtr> open_tokenizer_files(FileSet& files, const std::string& folder) {
  return open_whole(
      files, {folder + "tokenizer.json", folder + "tokenizer_config.json", folder + "special_tokens_map.json",
              folder + "chat_template.jinja", folder + "chat_template.json"});
}

// `sources` is what open_tokenizer_files gives.
Tokenizer assemble(TokenizerJson json, const std::vector<SourcePtr>& sources, const Config& config) {
  const JsonNode& settings = json.settings;
  Tokenizer tokenizer{.tokens = std::move(json.tokens), .merges = std::move(json.merges)};
  for (const std::string& token : tokenizer.tokens) {
    tokenizer.kinds.push_back(token.empty() ? TokenKind::kUnused : TokenKind::kNormal);
  }
  const JsonNode options = read_json(sources[1]);
  for (const JsonNode& token : settings["added_tokens"].items())
    add_token(tokenizer, token["id"].count(), token);
  for (const std::string& key : options["added_tokens_decoder"].keys()) {
    add_token(tokenizer, parse_unsigned(key).value_or(kMaxTokens), options["added_tokens_decoder"][key]);
  }
  find_special_ids(tokenizer, options.over(read_json(sources[2])), config);
  read_post_processor(tokenizer, settings["post_processor"]);
  tokenizer.adds_bos = options["add_bos_token"].flag_or(tokenizer.adds_bos);
  tokenizer.adds_eos = options["add_eos_token"].flag_or(tokenizer.adds_eos);

  // Later ones win, as in transformers.
  read_chat_templates(tokenizer, read_json(sources[4])["chat_template"]);
  read_chat_templates(tokenizer, options["chat_template"]);
  if (sources[3]) tokenizer.chat_templates["default"] = read_text(*sources[3]);
  return tokenizer;
}

std::vector<std::string> read_older_vocabulary(FileSet& files, const std::string& folder) {
  const std::vector<SourcePtr> sources = open_whole(
      files,
      {folder + "vocab.json", folder + "vocab.txt", folder + "tokenizer.model", folder + "spiece.model"});
  if (sources[0]) return read_json_tokens(sources[0]);
  if (sources[1]) return read_line_tokens(sources[1]);
  // Llama 3's tokenizer.model is tiktoken's text instead, which starts with "!" in base 64.
  if (sources[2] && read_head(*sources[2], 4) != "IQ==") return read_sentencepiece_tokens(sources[2]);
  return sources[3] ? read_sentencepiece_tokens(sources[3]) : std::vector<std::string>();
}

Tokenizer tokenizer_from_gguf(const Metadata& metadata) {
  Tokenizer tokenizer;
  for (const auto& [key, list] :
       {std::pair("tokens", &tokenizer.tokens), std::pair("merges", &tokenizer.merges)}) {
    const MetadataValue* value = metadata.find(fmt::format("tokenizer.ggml.{}", key));
    if (value == nullptr) continue;
    for (const std::string_view text : value->strings()) list->emplace_back(text);
  }
  for (std::size_t id = 0; id < tokenizer.tokens.size(); ++id) {
    tokenizer.kinds.push_back(static_cast<TokenKind>(metadata.count_or("tokenizer.ggml.token_type", 1, id)));
    // Converters fill unused ids with these.
    if (tokenizer.tokens[id] == fmt::format("[PAD{}]", id)) tokenizer.tokens[id].clear();
  }
  for (const std::string_view role : {"bos", "eos", "eot", "eom", "unknown", "padding", "seperator"}) {
    const std::uint64_t id = metadata.count_or(fmt::format("tokenizer.ggml.{}_token_id", role), kMaxTokens);
    if (id < kMaxTokens)
      tokenizer.special_ids[std::string(role.substr(0, 3))] = static_cast<std::uint32_t>(id);
  }
  const bool is_sentencepiece = metadata.text_or("tokenizer.ggml.model", "") == "llama";
  tokenizer.adds_bos = metadata.count_or("tokenizer.ggml.add_bos_token", is_sentencepiece ? 1 : 0) != 0;
  tokenizer.adds_eos = metadata.count_or("tokenizer.ggml.add_eos_token", 0) != 0;
  constexpr std::string_view kNamed = "tokenizer.chat_template.";
  for (const auto& [key, value] : metadata.entries()) {
    if (key == "tokenizer.chat_template") tokenizer.chat_templates["default"] = metadata.text_or(key, "");
    if (key.starts_with(kNamed))
      tokenizer.chat_templates[key.substr(kNamed.size())] = metadata.text_or(key, "");
  }
  return tokenizer;
}

}  // namespace

Tokenizer read_tokenizer(FileSet& files, const std::string& folder, const Config& config) {
  const std::vector<SourcePtr> sources = open_tokenizer_files(files, folder);
  if (!sources[0])
    fail("{} has no tokenizer.json. Copy it from the model that this one was made from.", files.name());
  TokenizerJson json = read_tokenizer_json(*sources[0]);
  const JsonNode& settings = json.settings;
  if (settings["model"]["type"].text_or("BPE") != "BPE" ||
      settings["model"]["byte_fallback"].flag_or(false)) {
    fail("{} is not a byte-level BPE tokenizer, the kind that weigh converts. Use llama.cpp's converter.",
         settings.where());
  }
  std::string pre_tokenizer = recognise_pre_tokenizer(settings);
  Tokenizer tokenizer = assemble(std::move(json), sources, config);
  tokenizer.pre_tokenizer = std::move(pre_tokenizer);
  return tokenizer;
}

Tokenizer read_any_tokenizer(FileSet& files, const std::string& folder, const Model& model) {
  if (model.checkpoint.format == Format::kGguf) return tokenizer_from_gguf(model.checkpoint.metadata);
  const std::vector<SourcePtr> sources = open_tokenizer_files(files, folder);
  TokenizerJson json =
      sources[0] ? read_tokenizer_json(*sources[0]) : TokenizerJson{read_older_vocabulary(files, folder)};
  return json.tokens.empty() ? Tokenizer() : assemble(std::move(json), sources, model.config);
}

}  // namespace weigh
