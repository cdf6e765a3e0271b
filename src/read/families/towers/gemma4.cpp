// Gemma 4's vision tower, and the audio tower of its smaller releases.
#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "read/families/towers/tower.h"

namespace weigh {
namespace {

constexpr std::uint64_t kGemmaSide = 224;  // llama.cpp needs one, though pictures keep their own
constexpr std::uint64_t kMelBins = 128;

constexpr std::string_view kVisionDefaults = R"({
  "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 16, "num_attention_heads": 12,
  "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "pooling_kernel_size": 3, "patch_size": 16,
  "position_embedding_size": 10240, "use_clipped_linears": false, "standardize": false})";

constexpr std::string_view kAudioDefaults = R"({
  "hidden_size": 1024, "num_hidden_layers": 12, "num_attention_heads": 8, "hidden_act": "silu",
  "subsampling_conv_channels": [128, 32], "conv_kernel_size": 5, "use_clipped_linears": true,
  "output_proj_dims": 1536})";

// A matrix with bounds on its inputs and outputs.
void clipped(Tower& tower, std::string_view source, std::string_view target, std::uint64_t outputs,
             std::uint64_t inputs) {
  tower.linear(source, target, outputs, inputs, /*has_bias=*/false);
  if (!tower.config["use_clipped_linears"].flag()) return;
  for (const char* bound : {"input_min", "input_max", "output_min", "output_max"}) {
    View& view = tower.tensor(fmt::format("{}.{}", source, bound), fmt::format("{}.{}", target, bound), {});
    view.shape = {1};
    view.map = [](float value) { return std::clamp(value, -FLT_MAX, FLT_MAX); };  // an unset one is infinite
  }
}

void norms(Tower& tower, std::uint64_t width,
           std::initializer_list<std::pair<std::string_view, std::string_view>> names) {
  for (const auto& [source, target] : names) tower.norm(source, target, width, /*has_bias=*/false);
}

void attention(Tower& tower, std::uint64_t width, std::string_view output) {
  for (const char part : {'q', 'k', 'v'})
    clipped(tower, fmt::format("self_attn.{}_proj", part), fmt::format("attn_{}", part), width, width);
  clipped(tower, output, "attn_out", width, width);
}

// The processor scales every picture to the budget, and rounds each side down. llama.cpp rounds up when it
// enlarges one, so its lower bound is a token less across.
void token_budget(Tower& tower, std::uint64_t patch, std::uint64_t pooled) {
  const JsonNode& processor = tower.settings.processor;
  tower.expect_processor({"Gemma4"}, Resampling::kBicubic);
  tower.expect_value(processor["patch_size"], static_cast<double>(patch));
  tower.expect_value(processor["pooling_kernel_size"], static_cast<double>(pooled));
  const JsonNode stated = processor["max_soft_tokens"];
  const auto most = static_cast<double>(stated ? Tower::figure(stated) : 280);
  const double least =
      processor["do_resize"].flag_or(true) ? std::floor(std::pow(std::sqrt(most) - 1, 2)) + 1 : 1;
  const double token_pixels = std::pow(patch * pooled, 2);
  tower.pixel_budget(least * token_pixels, most * token_pixels);
}

// llama.cpp has one way to make a spectrogram.
void expect_usual_sound(Tower& tower) {
  const JsonNode& sound = tower.settings.sound;
  for (const auto& [key, value] :
       std::initializer_list<std::pair<const char*, double>>{{"feature_size", kMelBins},
                                                             {"sampling_rate", 16000},
                                                             {"frame_length_ms", 20},
                                                             {"frame_length", 320},
                                                             {"hop_length_ms", 10},
                                                             {"hop_length", 160},
                                                             {"fft_length", 512},
                                                             {"min_frequency", 0},
                                                             {"max_frequency", 8000},
                                                             {"preemphasis", 0},
                                                             {"dither", 0},
                                                             {"input_scale_factor", 1},
                                                             {"mel_floor", 1e-3}})
    tower.expect_value(sound[key], value);
  tower.expect(sound["fft_overdrive"], !sound["fft_overdrive"].flag_or(false));
  for (const char* key : {"per_bin_mean", "per_bin_stddev"}) tower.expect(sound[key], /*holds=*/false);
}

void vision(Tower& tower) {
  tower.begin("vision", "gemma4v", kVisionDefaults);
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t mlp_width = tower.figure("intermediate_size");
  const std::uint64_t heads = tower.figure("num_attention_heads");
  const std::uint64_t patch = tower.figure("patch_size");
  tower.require_rope_base(100);
  tower.dimensions(width, mlp_width, tower.figure("num_hidden_layers"), heads,
                   tower.config["rms_norm_eps"].real());
  tower.pictures(kGemmaSide, patch, {{0, 0, 0}, {1, 1, 1}, /*is_applied=*/false});
  token_budget(tower, patch, tower.figure("pooling_kernel_size"));
  tower.activation(tower.config["hidden_activation"]);
  tower.count("projector.scale_factor", tower.figure("pooling_kernel_size"));
  View& kernel =
      tower.tensor("patch_embedder.input_proj.weight", "v.patch_embd.weight", {width, 3 * patch * patch});
  kernel.shape = {width, patch, patch, 3};
  move_axis(kernel, 3, 1);
  tower.tensor("patch_embedder.position_embedding_table", "v.position_embd.weight",
               {2, tower.figure("position_embedding_size"), width});
  tower.each_layer("encoder.layers", [&] {
    norms(tower, width,
          {{"input_layernorm", "ln1"},
           {"post_attention_layernorm", "attn_post_norm"},
           {"pre_feedforward_layernorm", "ln2"},
           {"post_feedforward_layernorm", "ffn_post_norm"}});
    norms(tower, width / heads, {{"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"}});
    attention(tower, width, "self_attn.o_proj");
    clipped(tower, "mlp.gate_proj", "ffn_gate", mlp_width, width);
    clipped(tower, "mlp.up_proj", "ffn_up", mlp_width, width);
    clipped(tower, "mlp.down_proj", "ffn_down", width, mlp_width);
  });
  if (tower.config["standardize"].flag()) {
    tower.tensor("std_bias", "v.std_bias", {width});
    tower.tensor("std_scale", "v.std_scale", {width});
  }
  tower.linear("embed_vision.embedding_projection", "mm.input_projection", tower.text_width, width,
               /*has_bias=*/false);
}

void conformer_layer(Tower& tower, std::uint64_t width, std::uint64_t heads) {
  // llama.cpp has the convolution's two norms under each other's names.
  norms(tower, width,
        {{"feed_forward1.pre_layer_norm", "ffn_norm"},
         {"feed_forward1.post_layer_norm", "ffn_post_norm"},
         {"feed_forward2.pre_layer_norm", "ffn_norm_1"},
         {"feed_forward2.post_layer_norm", "ffn_post_norm_1"},
         {"norm_pre_attn", "attn_pre_norm"},
         {"norm_post_attn", "attn_post_norm"},
         {"lconv1d.pre_layer_norm", "conv_norm"},
         {"lconv1d.conv_norm", "norm_conv"},
         {"norm_out", "ln2"}});
  clipped(tower, "feed_forward1.ffw_layer_1", "ffn_up", 4 * width, width);
  clipped(tower, "feed_forward1.ffw_layer_2", "ffn_down", width, 4 * width);
  clipped(tower, "feed_forward2.ffw_layer_1", "ffn_up_1", 4 * width, width);
  clipped(tower, "feed_forward2.ffw_layer_2", "ffn_down_1", width, 4 * width);
  attention(tower, width, "self_attn.post");
  tower.linear("self_attn.relative_k_proj", "attn_k_rel", width, width, /*has_bias=*/false);
  tower.tensor("self_attn.per_dim_scale", "per_dim_scale.weight", {width / heads}).map = [](float value) {
    return static_cast<float>(std::log1p(std::exp(static_cast<double>(value))));
  };
  clipped(tower, "lconv1d.linear_start", "conv_pw1", 2 * width, width);
  clipped(tower, "lconv1d.linear_end", "conv_pw2", width, width);
  tower.tensor("lconv1d.depthwise_conv1d.weight", "conv_dw.weight", {width, 1, 5}).shape = {width, 5};
}

void audio(Tower& tower) {
  tower.begin("audio", "gemma4a", kAudioDefaults);
  const JsonNode& config = tower.config;
  for (const auto& [key, value] :
       std::initializer_list<std::pair<const char*, double>>{{"attention_chunk_size", 12},
                                                             {"attention_context_left", 13},
                                                             {"attention_context_right", 0},
                                                             {"attention_logit_cap", 50},
                                                             {"residual_weight", 0.5},
                                                             {"rms_norm_eps", 1e-6}})
    Tower::require_value(config[key], value);
  Tower::require(config["hidden_act"], config["hidden_act"].text() == "silu");
  const std::uint64_t width = tower.figure("hidden_size");
  const std::uint64_t heads = tower.figure("num_attention_heads");
  tower.dimensions(width, 4 * width, tower.figure("num_hidden_layers"), heads, 1e-6);
  tower.count("num_mel_bins", kMelBins);
  expect_usual_sound(tower);
  const std::vector<JsonNode> channels = config["subsampling_conv_channels"].items();
  Tower::require(config["subsampling_conv_channels"], channels.size() == 2);
  const std::string front = "audio_tower.subsample_conv_projection.";
  std::uint64_t inputs = 1;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    const std::uint64_t outputs = Tower::figure(channels[i]);
    tower.tensor(fmt::format("{}layer{}.conv.weight", front, i), fmt::format("a.conv1d.{}.weight", i),
                 {outputs, std::exchange(inputs, outputs), 3, 3});
    tower.norm(fmt::format("{}layer{}.norm", front, i), fmt::format("a.conv1d.{}.norm", i), outputs,
               /*has_bias=*/false);
  }
  tower.linear(front + "input_proj_linear", "a.input_projection", width, kMelBins / 4 * inputs,
               /*has_bias=*/false);
  tower.each_layer("audio_tower.layers", [&] { conformer_layer(tower, width, heads); });
  const std::uint64_t outputs = tower.figure("output_proj_dims");
  tower.linear("audio_tower.output_proj", "a.pre_encode.out", outputs, width, /*has_bias=*/true);
  tower.linear("embed_audio.embedding_projection", "mm.a.input_projection", tower.text_width, outputs,
               /*has_bias=*/false);
}

}  // namespace

void gemma4_towers(Tower& tower) {
  if (tower.root["vision_config"]) vision(tower);
  if (tower.root["audio_config"]) audio(tower);
}

}  // namespace weigh
