#include "plan/recipe/quantization_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <json/json.h>

#include <cctype>
#include <set>

#include "base/core/text.h"
#include "read/families/common/interpret.h"

namespace weigh {
namespace {

using Names = std::set<std::string>;

std::string module_of(const OutputTensor& tensor) { return tensor.name.substr(0, tensor.name.rfind('.')); }

std::string quoted(const std::string& text) { return Json::writeString(Json::StreamWriterBuilder(), text); }

std::string list_of(const Names& names) {
  std::vector<std::string> items;
  for (const std::string& name : names) items.push_back(quoted(name));
  return "[" + join(items, ", ") + "]";
}

void add_modules(const Recipe& recipe, std::size_t index, Names& names) {
  for (std::uint64_t matrix = 0; matrix < recipe.stored_matrices(index); ++matrix)
    names.insert(replace_all(module_of(recipe.layout->tensors[index]), "{}", std::to_string(matrix)));
}

bool is_float_matrix(const Recipe& recipe, std::size_t index) {
  const OutputTensor& tensor = recipe.layout->tensors[index];
  return recipe.encodings[index].method == Method::kPlain &&
         (tensor.view.shape.size() == 2 || contains(tensor.name, "{}")) && tensor.name.ends_with(".weight") &&
         tensor.category != TensorCategory::kEmbedding;
}

// A tied head has no tensor, but loaders would quantize it all the same. An encoder is also loaded with other
// heads than it was saved with.
Names float_modules(const JsonNode& original, const Recipe& recipe) {
  Names names = {"lm_head"};
  if (read_config(original).traits.is_plain_encoder)
    names.insert(
        {"pooler.dense", "cls.predictions.decoder", "lm_head.decoder", "vocab_projector", "decoder"});
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    if (is_float_matrix(recipe, i)) add_modules(recipe, i, names);
  }
  return names;
}

// Without the words that loaders add to it or take from it.
std::string_view unwrapped(std::string_view name) {
  for (;;) {
    const std::string_view word = name.substr(0, name.find('.') + 1);
    if (word != "model." && word != "language_model." && word != "text_model." && word != "thinker.")
      return name;
    name.remove_prefix(word.size());
  }
}

std::string escaped(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    if (std::ispunct(static_cast<unsigned char>(letter)) != 0 && letter != '_') pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// A pattern for all of the tower or draft head that the tensor is in, under any loader's names.
std::string part_pattern(const OutputTensor& tensor) {
  const std::string_view name = unwrapped(tensor.name);
  const std::size_t end =
      name.starts_with("layers.") ? name.find('.', name.find('.') + 1) + 1 : name.find('.');
  return ".*" + escaped(name.substr(0, end)) + ".*";
}

// transformers renames the modules of a multimodal model, and leaves this list as it is.
Names ignored_modules(const JsonNode& original, const Recipe& recipe) {
  Names names = float_modules(original, recipe);
  if (!original["vision_config"] && !original["audio_config"] && !original["text_config"]) return names;
  names.insert("re:.*lm_head$");
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const OutputTensor& tensor = recipe.layout->tensors[i];
    if (!is_float_matrix(recipe, i)) continue;
    names.insert(tensor.is_apart ? "re:" + part_pattern(tensor)
                                 : "re:.*" + escaped(unwrapped(module_of(tensor))) + "$");
  }
  return names;
}

std::string mlx_config(const Recipe& recipe) {
  const auto describe = [](const Encoding& encoding) {
    return fmt::format(R"("group_size": {}, "bits": {}, "mode": "affine")", encoding.group, encoding.bits);
  };
  std::string members = describe(recipe.usual);
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const Encoding& encoding = recipe.encodings[i];
    if (encoding.method == Method::kMlx && encoding != recipe.usual)
      members +=
          fmt::format(", {}: {{{}}}", quoted(module_of(recipe.layout->tensors[i])), describe(encoding));
  }
  return members;
}

std::string compressed_tensors_config(const JsonNode& original, const Recipe& recipe) {
  const Encoding& usual = recipe.usual;
  const bool is_nvfp4 = usual.method == Method::kNvfp4;
  const auto scheme = [&](std::string_view dynamic, std::string_view strategy, std::uint32_t group) {
    return fmt::format(
        R"({{"num_bits": {}, "type": "{}", "symmetric": true, "dynamic": {}, "strategy": "{}"{}{}}})",
        usual.bits, is_nvfp4 || usual.method == Method::kFp8 ? "float" : "int", dynamic, strategy,
        group > 0             ? fmt::format(R"(, "group_size": {})", group)
        : strategy == "token" ? ""
                              : R"(, "group_size": null)",
        is_nvfp4 ? R"(, "scale_dtype": "torch.float8_e4m3fn")" : "");
  };
  return fmt::format(
      R"("quant_method": "compressed-tensors", "format": "{0}", "quantization_status": "compressed", "ignore": {1},
          "config_groups": {{"group_0": {{"targets": ["Linear"], "format": "{0}", "weights": {2}, "input_activations": {3}}}}})",
      is_nvfp4                        ? "nvfp4-pack-quantized"
      : usual.method == Method::kFp8  ? "float-quantized"
      : usual.method == Method::kW8a8 ? "int-quantized"
                                      : "pack-quantized",
      list_of(ignored_modules(original, recipe)),
      scheme("false",
             is_nvfp4           ? "tensor_group"
             : usual.group == 0 ? "channel"
                                : "group",
             usual.group),
      usual.method == Method::kInt ? "null"
      : is_nvfp4                   ? scheme(R"("local")", "tensor_group", usual.group)
                                   : scheme("true", "token", 0));
}

// Without a list, transformers takes every linear layer of a block to be packed, and vLLM refuses a layer
// that lacks one of the matrices that it fuses. It finds the names of the list within any name, so the towers
// have to be excepted.
std::string gptq_exceptions(const Recipe& recipe) {
  Names packed;
  Names apart;
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const OutputTensor& tensor = recipe.layout->tensors[i];
    if (recipe.encodings[i].method != Method::kPlain) add_modules(recipe, i, packed);
    if (is_float_matrix(recipe, i) && tensor.is_apart)
      apart.insert(fmt::format("{}: {{}}", quoted("-:" + part_pattern(tensor))));
  }
  Names within_block;
  for (const std::string& name : packed)
    within_block.insert(name.substr(name.find('.', name.find_first_of("0123456789")) + 1));
  return fmt::format(R"(, "modules_in_block_to_quantize": [{}], "dynamic": {{{}}})", list_of(within_block),
                     fmt::join(apart, ", "));
}

std::string members_of(const JsonNode& original, const Recipe& recipe) {
  const Encoding& usual = recipe.usual;
  switch (usual.method) {
    case Method::kMlx:
      return mlx_config(recipe);
    case Method::kFp8Block:
      return fmt::format(R"("quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic",
                            "weight_block_size": [{0}, {0}], "modules_to_not_convert": {1})",
                         usual.group, list_of(float_modules(original, recipe)));
    case Method::kGptq:
      return fmt::format(R"("quant_method": "gptq", "checkpoint_format": "gptq", "bits": {}, "group_size": {},
                            "sym": true, "desc_act": false, "lm_head": false{})",
                         usual.bits, usual.group, gptq_exceptions(recipe));
    case Method::kAwq:
      return fmt::format(R"("quant_method": "awq", "version": "gemm", "bits": 4, "group_size": {},
                            "zero_point": true, "modules_to_not_convert": {})",
                         usual.group, list_of(float_modules(original, recipe)));
    case Method::kNf4:
    case Method::kNestedNf4:
      return fmt::format(R"("quant_method": "bitsandbytes", "load_in_4bit": true, "load_in_8bit": false,
                            "bnb_4bit_quant_type": "nf4", "bnb_4bit_quant_storage": "uint8",
                            "bnb_4bit_compute_dtype": "{}", "bnb_4bit_use_double_quant": {},
                            "llm_int8_skip_modules": {})",
                         torch_name(usual.type), usual.method == Method::kNestedNf4,
                         list_of(float_modules(original, recipe)));
    default:
      return compressed_tensors_config(original, recipe);
  }
}

}  // namespace

std::string quantization_config(const JsonNode& original, const Recipe& recipe) {
  return "{" + members_of(original, recipe) + "}";
}

}  // namespace weigh
