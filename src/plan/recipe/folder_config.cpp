#include "plan/recipe/folder_config.h"

#include <fmt/format.h>
#include <json/json.h>

#include <sstream>
#include <string>

#include "base/core/dtype.h"
#include "base/core/json_node.h"
#include "base/core/text.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/quantization_config.h"
#include "plan/recipe/recipe.h"
#include "read/families/common/family.h"
#include "read/families/common/interpret.h"

namespace weigh {
namespace {

Json::Value parse(const std::string& text) {
  Json::CharReaderBuilder reader;
  reader["allowSpecialFloats"] = true;
  std::istringstream stream(text);
  Json::Value value;
  Json::parseFromStream(reader, stream, &value, nullptr);
  return value;
}

// With the fewest digits that change no number.
std::string print(const Json::Value& value) {
  Json::StreamWriterBuilder writer;
  writer["indentation"] = "  ";
  writer["commentStyle"] = "None";
  writer["enableYAMLCompatibility"] = true;
  writer["useSpecialFloats"] = true;
  for (int digits = 15;; ++digits) {
    writer["precision"] = digits;
    std::string text = Json::writeString(writer, value) + "\n";
    if (digits == 17 || parse(text) == value) return text;
  }
}

// mlx-lm reads the names of transformers 4, and would silently take its own default for the rope.
void add_older_names(const Config& config, Json::Value& text) {
  const Json::Value rope = text.get("rope_parameters", {});
  const auto offer = [&](const char* key, const Json::Value& value) {
    if (text.get(key, {}).isNull() && !value.isNull()) text[key] = value;
  };
  if (rope.isObject()) {
    if (rope.isMember("rope_theta"))
      offer("rope_theta",
            config.rope("rope_theta") ? parse(config.rope("rope_theta").dump()) : rope["rope_theta"]);
    offer("partial_rotary_factor", rope["partial_rotary_factor"]);
    if (rope.get("rope_type", "default") != "default") offer("rope_scaling", rope);
  }
  if (text.get("rope_scaling", {}).isObject() && text["rope_scaling"].get("rope_type", "") == "longrope")
    text["rope_scaling"]["type"] = "longrope";
  if (config.rope_type() == "yarn" && text.get("rope_scaling", {}).isObject() &&
      !text["rope_scaling"].isMember("original_max_position_embeddings"))
    text["rope_scaling"]["original_max_position_embeddings"] =
        Json::UInt64{config.rope("original_max_position_embeddings").count_or(config.stated_context())};
  offer("num_experts", text.get("num_local_experts", {}));
}

void add_family_keys(const Config& config, Json::Value& root, Json::Value& text) {
  const MlxForm& form = family_of(config).mlx;
  if (form.is_always_wrapped) root["model_type"] = replace_all(root["model_type"].asString(), "_text", "");
  // mlx-lm has other defaults than transformers for these, or none.
  text["tie_word_embeddings"] = config.tied();
  for (const char* key :
       {"vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads",
        "num_key_value_heads", "head_dim", "max_position_embeddings", "rms_norm_eps"}) {
    if (!text.isMember(key) && config[key]) text[key] = parse(config[key].dump());
  }
  if (!text.isMember("rope_theta") && !text.isMember("rope_parameters") && config["rope_theta"])
    text["rope_theta"] = config["rope_theta"].real();
  if (form.config_keys == nullptr) return;
  const Json::Value needed = parse(form.config_keys(config));
  for (const std::string& key : needed.getMemberNames()) {
    if (text.get(key, {}).isNull()) text[key] = needed[key];
  }
}

void add_mlx_vlm_keys(const Config& config, Json::Value& root, Json::Value& text) {
  Json::Value& tower = root["vision_config"];
  const Json::Value type = root["model_type"];
  root["vocab_size"] = text["vocab_size"];
  if (root.isMember("mm_tokens_per_image")) text["mm_tokens_per_image"] = root["mm_tokens_per_image"];
  const VlmConfig form = family_of(config).mlx.vlm_config;
  if (form == VlmConfig::kAsSaved) return;
  if (tower.isMember("model_type")) tower["model_type"] = type;
  if (!text.get("rope_parameters", {}).isObject()) return;
  Json::Value& rope = text["rope_parameters"];
  if (form == VlmConfig::kRopeSections) {
    if (!rope.isMember("mrope_section")) rope["mrope_section"] = parse("[11, 11, 10]");
    return;
  }
  Json::Value scaling = rope;
  scaling["type"] = config.rope_type();
  if (text.get("rope_scaling", {}).isNull() && rope.isMember("mrope_section")) text["rope_scaling"] = scaling;
  if (form != VlmConfig::kFlat) return;
  for (const std::string& key : text.getMemberNames()) {
    if (!root.isMember(key)) root[key] = text[key];
  }
}

}  // namespace

std::string folder_config(const JsonNode& original, const Recipe& recipe) {
  Json::Value root = parse(original.dump());
  Json::Value& text = root.get("text_config", {}).isObject() ? root["text_config"] : root;
  for (Json::Value* part : {&root, &text}) {
    for (const char* key : {"quantization", "quantization_config", "compression_config"})
      part->removeMember(key);
    for (const char* key : {"dtype", "torch_dtype"}) {
      if (part->isMember(key)) (*part)[key] = std::string(torch_name(recipe.usual.type));
    }
  }
  if (!root.isMember("dtype")) root["torch_dtype"] = std::string(torch_name(recipe.usual.type));
  if (recipe.usual.method != Method::kPlain)
    root["quantization_config"] = parse(quantization_config(original, recipe));
  if (recipe.usual.method == Method::kMlx) {
    root["quantization"] = root["quantization_config"];
    const Config config = read_config(original);
    add_older_names(config, text);
    add_family_keys(config, root, text);
    if (original["vision_config"].is_object()) add_mlx_vlm_keys(config, root, text);
  }
  return print(root);
}

}  // namespace weigh
