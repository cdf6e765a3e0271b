#include "recipe/folder_config.h"

#include <fmt/format.h>
#include <json/json.h>

#include <set>
#include <sstream>
#include <string>

#include "core/dtype.h"
#include "core/json_node.h"
#include "core/text.h"
#include "families/common/family.h"
#include "families/common/interpret.h"
#include "recipe/encoding.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"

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

std::string module_of(const OutputTensor& tensor) { return tensor.name.substr(0, tensor.name.rfind('.')); }

// A tied head has no tensor, but loaders would quantize it all the same.
Json::Value float_modules(const Recipe& recipe) {
  std::set<std::string> names = {"lm_head"};
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const OutputTensor& tensor = recipe.layout->tensors[i];
    const bool is_matrix = tensor.view.shape.size() == 2 || contains(tensor.name, "{}");
    if (recipe.encodings[i].method != Method::kPlain || !is_matrix || !tensor.name.ends_with(".weight") ||
        tensor.category == TensorCategory::kEmbedding)
      continue;
    for (std::uint64_t matrix = 0; matrix < recipe.stored_matrices(i); ++matrix)
      names.insert(replace_all(module_of(tensor), "{}", std::to_string(matrix)));
  }
  Json::Value list;
  for (const std::string& name : names) list.append(name);
  return list;
}

Json::Value mlx_block(const Recipe& recipe) {
  const auto describe = [](const Encoding& encoding) {
    return parse(
        fmt::format(R"({{"group_size": {}, "bits": {}, "mode": "affine"}})", encoding.group, encoding.bits));
  };
  Json::Value block = describe(recipe.usual);
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const Encoding& encoding = recipe.encodings[i];
    if (encoding.method == Method::kMlx && encoding != recipe.usual)
      block[module_of(recipe.layout->tensors[i])] = describe(encoding);
  }
  return block;
}

Json::Value compressed_tensors_block(const Encoding& usual) {
  const bool is_fp8 = usual.method == Method::kFp8;
  return parse(fmt::format(
      R"({{"quant_method": "compressed-tensors", "format": "{0}", "quantization_status": "compressed", "config_groups": {{"group_0": {{
          "targets": ["Linear"], "format": "{0}", "input_activations": {1}, "weights": {{"num_bits": {2}, "type": "{3}", "symmetric": true,
          "dynamic": false, "strategy": "{4}", "group_size": {5}}}}}}}}})",
      is_fp8 ? "float-quantized" : "pack-quantized",
      is_fp8 ? R"({"num_bits": 8, "type": "float", "symmetric": true, "dynamic": true, "strategy": "token"})"
             : "null",
      usual.bits, is_fp8 ? "float" : "int", usual.group == 0 ? "channel" : "group",
      usual.group == 0 ? "null" : std::to_string(usual.group)));
}

Json::Value quantization_block(const Recipe& recipe) {
  const Encoding& usual = recipe.usual;
  const auto with_float_modules = [&](const char* key, Json::Value block) {
    block[key] = float_modules(recipe);
    return block;
  };
  switch (usual.method) {
    case Method::kMlx:
      return mlx_block(recipe);
    case Method::kFp8Block:
      return with_float_modules(
          "modules_to_not_convert",
          parse(fmt::format(
              R"({{"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [{0}, {0}]}})",
              usual.group)));
    case Method::kGptq:
      return parse(fmt::format(
          R"({{"quant_method": "gptq", "checkpoint_format": "gptq", "bits": {}, "group_size": {}, "sym": true,
                                   "desc_act": false, "lm_head": false}})",
          usual.bits, usual.group));
    case Method::kAwq:
      return with_float_modules(
          "modules_to_not_convert",
          parse(fmt::format(
              R"({{"quant_method": "awq", "version": "gemm", "bits": 4, "group_size": {}, "zero_point": true}})",
              usual.group)));
    case Method::kNf4:
    case Method::kNestedNf4:
      return with_float_modules(
          "llm_int8_skip_modules",
          parse(fmt::format(
              R"({{"quant_method": "bitsandbytes", "load_in_4bit": true, "load_in_8bit": false, "bnb_4bit_quant_type": "nf4",
              "bnb_4bit_quant_storage": "uint8", "bnb_4bit_compute_dtype": "{}", "bnb_4bit_use_double_quant": {}}})",
              torch_name(usual.type), usual.method == Method::kNestedNf4)));
    default:
      return with_float_modules("ignore", compressed_tensors_block(usual));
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
  if (!text.isMember("tie_word_embeddings") && !root.isMember("tie_word_embeddings"))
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
  if (recipe.usual.method != Method::kPlain) root["quantization_config"] = quantization_block(recipe);
  if (recipe.usual.method == Method::kMlx) {
    root["quantization"] = root["quantization_config"];
    const Config config = read_config(original);
    add_older_names(config, text);
    add_family_keys(config, root, text);
  }
  return print(root);
}

}  // namespace weigh
