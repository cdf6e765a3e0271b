#include "model/roles.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/text.h"
#include "model/config.h"

namespace weigh {
namespace {

using Segments = std::span<const std::string_view>;

// Matches one dot-separated segment of a name. A '*' at either end stands for anything.
struct Pattern {
  std::string_view text;
  Group group;
};

// The first segment that matches decides.
// clang-format off
constexpr auto kApart = std::to_array<Pattern>({
    {"mtp", Group::kMtp}, {"nextn", Group::kMtp},
    {"visual", Group::kVision}, {"vision*", Group::kVision}, {"multi_modal_projector", Group::kVision},
    {"embed_vision", Group::kVision}, {"audio*", Group::kAudio}, {"embed_audio", Group::kAudio}});

constexpr auto kInsideMlp = std::to_array<Pattern>({
    {"shared_expert*", Group::kSharedExpert}, {"experts", Group::kExperts}, {"switch_mlp", Group::kExperts},
    {"gate", Group::kRouter}, {"router", Group::kRouter}});

constexpr auto kInsideLayer = std::to_array<Pattern>({
    {"linear_attn", Group::kLinearAttention}, {"mamba", Group::kLinearAttention}, {"ssm_*", Group::kLinearAttention},
    {"attn_q_norm", Group::kAttention}, {"attn_k_norm", Group::kAttention},
    {"*norm", Group::kNorm}, {"ln_*", Group::kNorm},
    {"self_attn", Group::kAttention}, {"attn", Group::kAttention}, {"attn_*", Group::kAttention},
    {"*_shexp", Group::kSharedExpert}, {"*_exps", Group::kExperts}, {"ffn_gate_inp", Group::kRouter},
    {"mlp", Group::kMlp}, {"feed_forward", Group::kMlp}, {"block_sparse_moe", Group::kMlp},
    {"ffn_gate", Group::kMlp}, {"ffn_up", Group::kMlp}, {"ffn_down", Group::kMlp}});

constexpr auto kOutsideLayers = std::to_array<Pattern>({
    {"*norm", Group::kNorm}, {"ln_f", Group::kNorm},
    {"embed_tokens", Group::kEmbedding}, {"wte", Group::kEmbedding}, {"wpe", Group::kEmbedding},
    {"token_embd", Group::kEmbedding}, {"position_embd", Group::kEmbedding},
    {"lm_head", Group::kOutputHead}, {"output", Group::kOutputHead},
    {"rope_freqs", Group::kAttention}});
// clang-format on

bool matches(std::string_view pattern, std::string_view segment) {
  if (pattern.starts_with('*')) return segment.ends_with(pattern.substr(1));
  if (pattern.ends_with('*')) return segment.starts_with(pattern.substr(0, pattern.size() - 1));
  return segment == pattern;
}

std::optional<Group> first_match(std::span<const Pattern> patterns, Segments segments) {
  for (const std::string_view segment : segments) {
    for (const Pattern& pattern : patterns) {
      if (matches(pattern.text, segment)) return pattern.group;
    }
  }
  return std::nullopt;
}

// Removes everything up to the layer's number from `segments`.
std::int32_t take_layer(Segments& segments) {
  for (std::size_t i = 0; i + 1 < segments.size(); ++i) {
    if (segments[i] != "layers" && segments[i] != "h" && segments[i] != "blk") continue;
    if (const auto number = parse_unsigned(segments[i + 1]); number && *number < kMaxLayers) {
      segments = segments.subspan(i + 2);
      return static_cast<std::int32_t>(*number);
    }
  }
  return kNoLayer;
}

bool is_buffer(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq") ||
         name == "rope_freqs.weight";
}

}  // namespace

std::string_view group_name(Group group) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"embedding", "attention", "linear_attention", "mlp", "experts", "shared_expert", "router", "norm",
       "convolution", "hyper_connection", "adapter", "output_head", "mtp", "vision", "audio", "other"});
  static_assert(kNames.size() == static_cast<std::size_t>(Group::kOther) + 1);
  return kNames[static_cast<std::size_t>(group)];
}

Role role_of(std::string_view name) {
  const std::vector<std::string_view> all = split(name, '.');
  Segments segments = all;
  Role role{Group::kOther, is_buffer(name) ? Standing::kBuffer : Standing::kParameter};
  if (const auto apart = first_match(kApart, segments)) {
    role.group = *apart;
    return role;
  }
  role.layer = take_layer(segments);
  const auto patterns = role.layer == kNoLayer ? std::span<const Pattern>(kOutsideLayers) : kInsideLayer;
  role.group = first_match(patterns, segments).value_or(Group::kOther);
  if (role.group == Group::kMlp) role.group = first_match(kInsideMlp, segments).value_or(Group::kMlp);
  return role;
}

}  // namespace weigh
