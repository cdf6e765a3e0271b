#include "recipe/gguf_metadata.h"

#include <algorithm>

#include "core/error.h"
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::uint32_t kQuantizationVersion = 2;

// llama.cpp wants exactly one token for each row of the embedding.
void add_vocabulary(Metadata& metadata, const Tokenizer& tokenizer, std::uint64_t rows) {
  if (tokenizer.tokens.size() > rows) {
    fail(
        "the tokenizer has {} tokens, but the embedding only {} rows. Use the tokenizer that this model was "
        "trained "
        "with, or resize its embedding.",
        tokenizer.tokens.size(), rows);
  }
  std::vector<std::string> tokens = tokenizer.tokens;
  std::vector<std::int32_t> kinds;
  tokens.resize(rows);
  for (std::size_t id = 0; id < rows; ++id) {
    kinds.push_back(static_cast<std::int32_t>(tokens[id].empty() ? TokenKind::kUnused : tokenizer.kinds[id]));
    if (tokens[id].empty()) tokens[id] = fmt::format("[PAD{}]", id);
  }
  metadata.set("tokenizer.ggml.model", MetadataValue::string("gpt2"));
  metadata.set("tokenizer.ggml.pre", MetadataValue::string(tokenizer.pre_tokenizer));
  metadata.set("tokenizer.ggml.tokens", MetadataValue::array(tokens));
  metadata.set("tokenizer.ggml.token_type", MetadataValue::array(kinds));
  metadata.set("tokenizer.ggml.merges", MetadataValue::array(tokenizer.merges));
}

void add_special_tokens(Metadata& metadata, const Tokenizer& tokenizer) {
  // "seperator" is llama.cpp's spelling.
  static const std::map<std::string, std::string_view> kKeys = {
      {"bos", "bos"}, {"eos", "eos"}, {"unk", "unknown"}, {"pad", "padding"}, {"sep", "seperator"}};
  for (const auto& [role, id] : tokenizer.special_ids) {
    metadata.set(fmt::format("tokenizer.ggml.{}_token_id", kKeys.at(role)), MetadataValue::u32(id));
  }
  metadata.set("tokenizer.ggml.add_bos_token", MetadataValue::boolean(tokenizer.adds_bos));
  metadata.set("tokenizer.ggml.add_eos_token", MetadataValue::boolean(tokenizer.adds_eos));
}

void add_chat_templates(Metadata& metadata, const Tokenizer& tokenizer) {
  std::vector<std::string> extra_names;
  for (const auto& [name, text] : tokenizer.chat_templates) {
    if (name != "default") extra_names.push_back(name);
    metadata.set(name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name,
                 MetadataValue::string(text));
  }
  if (!extra_names.empty()) metadata.set("tokenizer.chat_templates", MetadataValue::array(extra_names));
}

}  // namespace

Metadata model_metadata(const Model& model, const Tokenizer& tokenizer, std::string_view name) {
  const Family& family = *model.config.family;
  Metadata metadata;
  metadata.set("general.architecture", MetadataValue::string(family.gguf_architecture));
  metadata.set("general.type", MetadataValue::string("model"));
  metadata.set("general.name", MetadataValue::string(name));
  GgufKeys keys(model.config, metadata);
  family.gguf_keys(keys);
  add_vocabulary(metadata, tokenizer, model.architecture.vocabulary);
  add_special_tokens(metadata, tokenizer);
  add_chat_templates(metadata, tokenizer);
  return metadata;
}

void add_recipe_metadata(Metadata& metadata, const Recipe& recipe) {
  metadata.set("general.quantization_version", MetadataValue::u32(kQuantizationVersion));
  metadata.set("general.file_type", MetadataValue::u32(recipe.target.file_type));
}

}  // namespace weigh
