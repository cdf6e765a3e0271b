// The towers of Gemma 3 and SmolVLM, which are SigLIP's, and Llama 4's, which has the same layers.
#include <fmt/format.h>

#include <cmath>

#include "read/families/common/transforms.h"
#include "read/families/towers/tower.h"

namespace weigh {
namespace {

constexpr std::string_view kSiglipDefaults = R"({
  "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
  "image_size": 224, "patch_size": 16, "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})";

constexpr std::string_view kIdeficsDefaults = R"({
  "hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 16,
  "image_size": 224, "patch_size": 32, "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})";

constexpr std::string_view kLlamaDefaults = R"({
  "hidden_size": 768, "intermediate_size": 5632, "num_hidden_layers": 34, "num_attention_heads": 16,
  "image_size": 448, "patch_size": 14, "hidden_act": "gelu", "norm_eps": 1e-5, "pixel_shuffle_ratio": 0.5,
  "projector_input_dim": 4096, "projector_output_dim": 4096})";

struct LayerNames {
  std::string_view stack;
  std::string_view first_norm;
  std::string_view second_norm;
  std::string_view output;
};

std::uint64_t patches_across(const Tower& tower) {
  return tower.figure("image_size") / tower.figure("patch_size");
}

void layers(Tower& tower, const LayerNames& names) {
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t mlp_width = tower.figure("intermediate_size");
  tower.dimensions(width, mlp_width, tower.figure("num_hidden_layers"), tower.figure("num_attention_heads"),
                   tower.config.first_of({"norm_eps", "layer_norm_eps"}).real());
  tower.pictures(tower.figure("image_size"), tower.figure("patch_size"), kHalves);
  tower.activation(tower.config["hidden_act"]);
  tower.each_layer(names.stack, [&] {
    tower.norm(names.first_norm, "ln1", width, /*has_bias=*/true);
    tower.norm(names.second_norm, "ln2", width, /*has_bias=*/true);
    for (const char part : {'q', 'k', 'v'}) {
      tower.linear(fmt::format("self_attn.{}_proj", part), fmt::format("attn_{}", part), width, width,
                   /*has_bias=*/true);
    }
    tower.linear(names.output, "attn_out", width, width, /*has_bias=*/true);
    tower.linear("mlp.fc1", "ffn_up", mlp_width, width, /*has_bias=*/true);
    tower.linear("mlp.fc2", "ffn_down", width, mlp_width, /*has_bias=*/true);
  });
}

void siglip(Tower& tower) {
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t patch = tower.figure("patch_size");
  tower.tensor("embeddings.patch_embedding.weight", "v.patch_embd.weight", {width, 3, patch, patch});
  tower.tensor("embeddings.patch_embedding.bias", "v.patch_embd.bias", {width});
  tower.tensor("embeddings.position_embedding.weight", "v.position_embd.weight",
               {patches_across(tower) * patches_across(tower), width});
  layers(tower, {"encoder.layers", "layer_norm1", "layer_norm2", "self_attn.out_proj"});
  tower.norm("post_layernorm", "v.post_ln", width, /*has_bias=*/true);
  tower.unused("head.");
}

// So many patches across become one token.
void merge(Tower& tower, const JsonNode& setting, std::uint64_t side) {
  Tower::require(setting, side > 0 && patches_across(tower) % side == 0);
  tower.count("projector.scale_factor", side);
}

void expect_own_side(Tower& tower, const JsonNode& size) {
  for (const char* key : {"height", "width", "longest_edge"})
    tower.expect_value(size[key], static_cast<double>(tower.figure("image_size")));
}

// Each picture is scaled to an edge, and cut into tiles.
void tiles(Tower& tower) {
  const JsonNode& processor = tower.settings.processor;
  tower.expect_processor({"Idefics3", "SmolVLM"}, Resampling::kLanczos);
  expect_own_side(tower, processor["max_image_size"]);
  tower.expect(processor["do_resize"], processor["do_resize"].flag_or(true));
  const bool splits = processor["do_image_splitting"].flag_or(true);
  tower.expect(processor["do_image_splitting"], splits);
  const JsonNode longest = processor["size"]["longest_edge"];
  tower.expect(processor["size"], static_cast<bool>(longest));
  tower.count("preproc_image_size", !processor || !splits ? tower.figure("image_size")
                                    : longest             ? Tower::figure(longest)
                                                          : 4 * 364);
}

}  // namespace

void gemma3_tower(Tower& tower) {
  tower.begin("vision", "gemma3", kSiglipDefaults);
  siglip(tower);
  const JsonNode& processor = tower.settings.processor;
  tower.expect_processor({"Gemma3", "Siglip"}, Resampling::kBilinear);
  expect_own_side(tower, processor["size"]);
  tower.expect(processor["do_pan_and_scan"], !processor["do_pan_and_scan"].flag_or(false));
  const JsonNode tokens = tower.root["mm_tokens_per_image"];
  merge(tower, tokens,
        patches_across(tower) / static_cast<std::uint64_t>(std::sqrt(tokens ? Tower::figure(tokens) : 256)));
  const std::uint64_t width = tower.figure("hidden_size");
  add_one(tower.model.config,
          tower.tensor("multi_modal_projector.mm_soft_emb_norm.weight", "mm.soft_emb_norm.weight", {width}));
  tower.tensor("multi_modal_projector.mm_input_projection_weight", "mm.input_projection.weight",
               {width, tower.text_width});
}

void idefics3_tower(Tower& tower) {
  tower.begin("vision", "idefics3", kIdeficsDefaults);
  siglip(tower);
  const std::uint64_t side = tower.root["scale_factor"].count_or(2);
  merge(tower, tower.root["scale_factor"], side);
  tiles(tower);
  tower.linear("connector.modality_projection.proj", "mm.model.fc", tower.text_width,
               side * side * tower.figure("hidden_size"), /*has_bias=*/false);
}

void llama4_tower(Tower& tower) {
  tower.begin("vision", "llama4", kLlamaDefaults);
  tower.require_rope_base(10000);
  const JsonNode& processor = tower.settings.processor;
  tower.expect_processor({"Llama4"}, Resampling::kBilinear);
  expect_own_side(tower, processor["size"]);
  // llama.cpp has one set of grids, which stands for that of the releases.
  tower.expect_value(processor["max_patches"], 16);
  tower.expect(processor["resize_to_max_canvas"], !processor["resize_to_max_canvas"].flag_or(false));
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t patch = tower.figure("patch_size");
  tower.tensor("patch_embedding.weight", "v.patch_embd.weight", {width, 3 * patch * patch});
  tower.tensor("class_embedding", "v.class_embd", {width});
  tower.tensor("positional_embedding_vlm", "v.position_embd.weight",
               {patches_across(tower) * patches_across(tower) + 1, width});
  tower.norm("layernorm_pre", "v.pre_ln", width, /*has_bias=*/true);
  layers(tower, {"layers", "input_layernorm", "post_attention_layernorm", "self_attn.o_proj"});
  tower.norm("layernorm_post", "v.post_ln", width, /*has_bias=*/true);
  Tower::require_value(tower.config["pixel_shuffle_ratio"], 0.5);
  merge(tower, tower.config["pixel_shuffle_ratio"], 2);
  const std::uint64_t inner = tower.figure("projector_input_dim");
  const std::uint64_t outer = tower.figure("projector_output_dim");
  tower.linear("vision_adapter.mlp.fc1", "mm.model.mlp.1", inner, 4 * width, /*has_bias=*/false);
  tower.linear("vision_adapter.mlp.fc2", "mm.model.mlp.2", outer, inner, /*has_bias=*/false);
  tower.linear("multi_modal_projector.linear_1", "mm.model.fc", tower.text_width, outer, /*has_bias=*/false);
}

}  // namespace weigh
