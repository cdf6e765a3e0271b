#include "model/profiles.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace weigh {
namespace {

constexpr auto kProfiles = std::to_array<Profile>({
    {"qwen3-0.6b", "Qwen/Qwen3-0.6B", "2026-12-25", R"({"model_type": "qwen3",
      "num_hidden_layers": 28, "hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 16,
      "num_key_value_heads": 8, "max_position_embeddings": 40960, "rope_theta": 1e6, "tie_word_embeddings": true})"},
    {"qwen3-8b", "Qwen/Qwen3-8B", "2026-12-25", R"({"model_type": "qwen3",
      "num_hidden_layers": 36, "hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32,
      "num_key_value_heads": 8, "max_position_embeddings": 40960, "rope_theta": 1e6})"},
});

}  // namespace

std::span<const Profile> all_profiles() { return kProfiles; }

const Profile* find_profile(std::string_view name) {
  const auto* found = std::ranges::find(kProfiles, to_lower(name), &Profile::name);
  return found == kProfiles.end() ? nullptr : found;
}

Model model_from_profile(const Profile& profile) {
  return model_from_formula(JsonNode::parse(profile.figures, "profile " + std::string(profile.name)));
}

}  // namespace weigh
