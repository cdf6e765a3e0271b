// Pixtral's tower, as Mistral Small 3.1 and its successors have it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "read/families/common/transforms.h"
#include "read/families/towers/tower.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16,
  "image_size": 1024, "patch_size": 16, "hidden_act": "gelu"})";

// llama.cpp puts this token's embedding after each row of a picture itself.
void row_break(Tower& tower) {
  const Weight* embedding = token_embedding(tower.model);
  const std::optional<std::uint64_t> id = tower.settings.row_break;
  if (embedding == nullptr || !id || *id >= embedding->shape.front())
    fail("the tokenizer has no [IMG_BREAK], which ends each row of a picture");
  const auto index = static_cast<std::uint32_t>(embedding - tower.model.weights.data());
  tower.add("v.token_embd.img_break", {{tower.text_width}, {{index, *id, 1}}});
}

// A larger picture is scaled down to its longest edge.
void edge_budget(Tower& tower, std::uint64_t token_side) {
  const JsonNode& processor = tower.settings.processor;
  if (!processor) return;
  tower.expect_processor({"Pixtral"}, Resampling::kBicubic);
  const JsonNode stated = processor["size"].first_of({"longest_edge", "height"});
  const std::uint64_t edge = !processor["do_resize"].flag_or(true) ? kUnlimitedSide
                             : stated ? std::min(Tower::figure(stated), kUnlimitedSide)
                                      : 1024;
  if (stated) tower.expect_value(processor["size"]["width"], stated.real());
  tower.count("preproc_image_size", edge);
  tower.pixel_budget(1, std::pow(ceil_div(edge, token_side) * token_side, 2));
}

void connector(Tower& tower, std::uint64_t width) {
  const JsonNode& root = tower.root;
  const std::uint64_t side = root["spatial_merge_size"] ? Tower::figure(root["spatial_merge_size"]) : 2;
  const bool has_bias = root["multimodal_projector_bias"].flag_or(false);
  Tower::require(root["projector_hidden_act"], root["projector_hidden_act"].text_or("gelu") == "gelu");
  Tower::require_value(root["vision_feature_layer"], -1);
  tower.count("spatial_merge_size", side);
  edge_budget(tower, side * tower.figure("patch_size"));
  tower.norm("multi_modal_projector.norm", "mm.input_norm", width, /*has_bias=*/false);
  tower.tensor("multi_modal_projector.patch_merger.merging_layer.weight", "mm.patch_merger.weight",
               {width, side * side * width});
  tower.linear("multi_modal_projector.linear_1", "mm.1", tower.text_width, width, has_bias);
  tower.linear("multi_modal_projector.linear_2", "mm.2", tower.text_width, tower.text_width, has_bias);
}

}  // namespace

void pixtral_tower(Tower& tower) {
  tower.begin("vision", "pixtral", kDefaults);
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t mlp_width = tower.figure("intermediate_size");
  const std::uint64_t heads = tower.figure("num_attention_heads");
  const std::uint64_t patch = tower.figure("patch_size");
  tower.require_rope_base(10000);
  tower.dimensions(width, mlp_width, tower.figure("num_hidden_layers"), heads, 1e-5);
  tower.pictures(tower.figure("image_size"), patch, kClipColours);
  tower.activation(tower.config["hidden_act"]);
  tower.tensor("patch_conv.weight", "v.patch_embd.weight", {width, 3, patch, patch});
  tower.norm("ln_pre", "v.pre_ln", width, /*has_bias=*/false);
  tower.each_layer("transformer.layers", [&] {
    tower.norm("attention_norm", "ln1", width, /*has_bias=*/false);
    tower.norm("ffn_norm", "ln2", width, /*has_bias=*/false);
    for (const char part : {'q', 'k', 'v'}) {
      tower.linear(fmt::format("attention.{}_proj", part), fmt::format("attn_{}", part), width, width,
                   /*has_bias=*/false);
      if (part != 'v') interleave_heads(width / heads, tower.last().view);
    }
    tower.linear("attention.o_proj", "attn_out", width, width, /*has_bias=*/false);
    tower.linear("feed_forward.gate_proj", "ffn_gate", mlp_width, width, /*has_bias=*/false);
    tower.linear("feed_forward.up_proj", "ffn_up", mlp_width, width, /*has_bias=*/false);
    tower.linear("feed_forward.down_proj", "ffn_down", width, mlp_width, /*has_bias=*/false);
  });
  connector(tower, width);
  row_break(tower);
}

}  // namespace weigh
