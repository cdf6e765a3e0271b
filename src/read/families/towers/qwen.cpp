// The towers of Qwen2-VL to Qwen3.x. Each takes two frames at once, and merges squares of four patches.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "read/families/towers/tower.h"

namespace weigh {
namespace {

constexpr std::uint64_t kUnreadSide = 560;  // llama.cpp needs one, though pictures keep their own

constexpr std::string_view kQwen2Defaults = R"({
  "depth": 32, "embed_dim": 1280, "mlp_ratio": 4, "num_heads": 16, "patch_size": 14, "hidden_act": "quick_gelu"})";

constexpr std::string_view kQwen25Defaults = R"({
  "depth": 32, "hidden_size": 3584, "intermediate_size": 3420, "num_heads": 16, "patch_size": 14,
  "hidden_act": "silu", "fullatt_block_indexes": [7, 15, 23, 31]})";

constexpr std::string_view kQwen3Defaults = R"({
  "depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "num_heads": 16, "patch_size": 16,
  "hidden_act": "gelu_pytorch_tanh", "num_position_embeddings": 2304, "deepstack_visual_indexes": [8, 16, 24]})";

void budget(Tower& tower) {
  const JsonNode& processor = tower.settings.processor;
  if (!processor) return;
  tower.expect_processor({"Qwen"}, Resampling::kBicubic);
  tower.expect_value(processor["merge_size"], 2);
  tower.expect_value(processor["temporal_patch_size"], 2);
  tower.expect_value(processor["patch_size"], static_cast<double>(tower.figure("patch_size")));
  if (!processor["do_resize"].flag_or(true)) return tower.pixel_budget(1, kUnlimitedSide * kUnlimitedSide);
  // In `size`, an "edge" is a number of pixels.
  const auto bound = [&](const char* key, const char* edge, double usual) {
    return processor[key].real_or(processor["size"].first_of({edge, key}).real_or(usual));
  };
  tower.pixel_budget(bound("min_pixels", "shortest_edge", 56 * 56),
                     bound("max_pixels", "longest_edge", 28 * 28 * 1280));
}

void front(Tower& tower, std::uint64_t width, std::uint64_t mlp_width) {
  Tower::require_value(tower.config["spatial_merge_size"], 2);
  tower.require_rope_base(10000);
  tower.dimensions(width, mlp_width, tower.figure("depth"), tower.figure("num_heads"), 1e-6);
  tower.activation(tower.config["hidden_act"]);
  tower.count("spatial_merge_size", 2);
  budget(tower);
  const std::uint64_t patch = tower.figure("patch_size");
  for (const std::uint64_t frame : {0, 1}) {
    View& view =
        tower.tensor("patch_embed.proj.weight", frame == 0 ? "v.patch_embd.weight" : "v.patch_embd.weight.1",
                     {width, 3, 2, patch, patch});
    move_axis(view, 2, 4);
    view.offset = frame * view.strides.back();
    view.shape.pop_back();
    view.strides.pop_back();
  }
}

void split_attention(Tower& tower, std::uint64_t width) {
  std::uint64_t first = 0;
  for (const char* part : {"attn_q", "attn_k", "attn_v"}) {
    View& bias = tower.tensor("attn.qkv.bias", fmt::format("{}.bias", part), {3 * width});
    bias.shape = {width};
    bias.column_order.resize(width);
    std::iota(bias.column_order.begin(), bias.column_order.end(), first);
    tower.linear("attn.qkv", part, 3 * width, width, /*has_bias=*/false);
    View& matrix = tower.last().view;
    matrix.shape.front() = width;
    for (Piece& piece : matrix.pieces) piece = {piece.weight, first, width};
    first += width;
  }
}

void norms_and_output(Tower& tower, std::uint64_t width, bool norms_have_bias) {
  tower.norm("norm1", "ln1", width, norms_have_bias);
  tower.norm("norm2", "ln2", width, norms_have_bias);
  tower.linear("attn.proj", "attn_out", width, width, /*has_bias=*/true);
}

void older_merger(Tower& tower, std::uint64_t width, bool norm_has_bias) {
  tower.pictures(kUnreadSide, tower.figure("patch_size"), kClipColours);
  tower.norm("merger.ln_q", "v.post_ln", width, norm_has_bias);
  tower.linear("merger.mlp.0", "mm.0", 4 * width, 4 * width, /*has_bias=*/true);
  tower.linear("merger.mlp.2", "mm.2", tower.text_width, 4 * width, /*has_bias=*/true);
}

// Features from within the tower, each through a merger of its own.
void deep_stack(Tower& tower, std::uint64_t width) {
  const JsonNode listed = tower.config["deepstack_visual_indexes"];
  const bool has_any = tower.root["model_type"].text().starts_with("qwen3_vl");
  MetadataValue marks{ValueType::kBool, true, tower.figure("depth"),
                      std::string(tower.figure("depth"), '\0')};
  std::uint64_t number = 0;
  std::uint64_t least = 0;
  for (const JsonNode& item : has_any ? listed.items() : std::vector<JsonNode>()) {
    const std::uint64_t layer = item.count();
    Tower::require(listed, layer >= least && layer < marks.count);
    least = layer + 1;
    marks.encoded[layer] = 1;
    const std::string source = fmt::format("deepstack_merger_list.{}.", number++);
    const std::string target = fmt::format("v.deepstack.{}.", layer);
    tower.norm(source + "norm", target + "norm", 4 * width, /*has_bias=*/true);
    tower.linear(source + "linear_fc1", target + "fc1", 4 * width, 4 * width, /*has_bias=*/true);
    tower.linear(source + "linear_fc2", target + "fc2", tower.text_width, 4 * width, /*has_bias=*/true);
  }
  tower.set("is_deepstack_layers", std::move(marks));
}

}  // namespace

void qwen2_tower(Tower& tower) {
  tower.begin("vision", "qwen2vl_merger", kQwen2Defaults);
  const std::uint64_t width = tower.figure("embed_dim");
  const std::uint64_t mlp_width = width * tower.figure("mlp_ratio");
  front(tower, width, mlp_width);
  tower.each_layer("blocks", [&] {
    split_attention(tower, width);
    norms_and_output(tower, width, /*norms_have_bias=*/true);
    tower.linear("mlp.fc1", "ffn_up", mlp_width, width, /*has_bias=*/true);
    tower.linear("mlp.fc2", "ffn_down", width, mlp_width, /*has_bias=*/true);
  });
  older_merger(tower, width, /*norm_has_bias=*/true);
}

void qwen2_5_tower(Tower& tower) {
  tower.begin("vision", "qwen2.5vl_merger", kQwen25Defaults);
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t mlp_width = tower.figure("intermediate_size");
  front(tower, width, mlp_width);
  Tower::require_value(tower.config["window_size"], 112);
  const JsonNode listed = tower.config["fullatt_block_indexes"];
  const std::vector<JsonNode> full = listed.items();
  const std::uint64_t period = full.empty() ? 1 : figure_or_zero(full.front()) + 1;
  Tower::require(listed, full.size() == tower.figure("depth") / period);
  for (std::size_t i = 0; i < full.size(); ++i)
    Tower::require(listed, full[i].count() + 1 == (i + 1) * period);
  tower.count("n_wa_pattern", period);
  tower.each_layer("blocks", [&] {
    split_attention(tower, width);
    norms_and_output(tower, width, /*norms_have_bias=*/false);
    tower.linear("mlp.gate_proj", "ffn_gate", mlp_width, width, /*has_bias=*/true);
    tower.linear("mlp.up_proj", "ffn_up", mlp_width, width, /*has_bias=*/true);
    tower.linear("mlp.down_proj", "ffn_down", width, mlp_width, /*has_bias=*/true);
  });
  older_merger(tower, width, /*norm_has_bias=*/false);
}

void qwen3_tower(Tower& tower) {
  tower.begin("vision", "qwen3vl_merger", kQwen3Defaults);
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t mlp_width = tower.figure("intermediate_size");
  const std::uint64_t positions = tower.figure("num_position_embeddings");
  const std::uint64_t patch = tower.figure("patch_size");
  front(tower, width, mlp_width);
  tower.pictures(static_cast<std::uint64_t>(std::sqrt(positions)) * patch, patch,
                 tower.settings.processor ? kClipColours : kHalves);
  tower.tensor("patch_embed.proj.bias", "v.patch_embd.bias", {width});
  tower.tensor("pos_embed.weight", "v.position_embd.weight", {positions, width});
  tower.each_layer("blocks", [&] {
    tower.linear("attn.qkv", "attn_qkv", 3 * width, width, /*has_bias=*/true);
    norms_and_output(tower, width, /*norms_have_bias=*/true);
    tower.linear("mlp.linear_fc1", "ffn_up", mlp_width, width, /*has_bias=*/true);
    tower.linear("mlp.linear_fc2", "ffn_down", width, mlp_width, /*has_bias=*/true);
  });
  deep_stack(tower, width);
  tower.norm("merger.norm", "v.post_ln", width, /*has_bias=*/true);
  tower.linear("merger.linear_fc1", "mm.0", 4 * width, 4 * width, /*has_bias=*/true);
  tower.linear("merger.linear_fc2", "mm.2", tower.text_width, 4 * width, /*has_bias=*/true);
}

}  // namespace weigh
