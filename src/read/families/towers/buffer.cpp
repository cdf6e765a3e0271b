// What llama.cpp reserves, and has to be told, to run each kind of projector.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "read/families/towers/projector.h"

namespace weigh {
namespace {

constexpr std::uint64_t kSoundBufferBytes = 144 * kMiB;  // for 30 seconds through Gemma 4's audio tower

// How llama.cpp runs the picture that it reserves for at its start, with flash attention.
struct TrialRun {
  std::string_view type;
  std::uint64_t tokens_across;  // zero where all pictures have one size
  std::uint64_t merged;         // patches across a token, unless the file says
  std::uint64_t mlp_rows;       // alive at once for each patch
  bool has_mask = false;
  bool needs_one_batch = false;  // for a picture, in the language model
};

constexpr auto kTrialRuns = std::to_array<TrialRun>({
    {"qwen2vl_merger", 46, 2, 1},
    {"qwen2.5vl_merger", 46, 2, 2, true},
    {"qwen3vl_merger", 46, 2, 1},
    {"pixtral", 16, 1, 3},
    {"gemma4v", 16, 3, 3, false, true},
    {"", 0, 1, 2},
});

std::uint64_t vision_figure(const Metadata& keys, const std::string& key, std::uint64_t fallback = 0) {
  return std::clamp<std::uint64_t>(keys.count_or("clip.vision." + key, fallback), 1, 65'536);
}

const TrialRun& trial_run_of(const Metadata& keys) {
  const std::string type =
      keys.text_or("clip.projector_type", keys.text_or("clip.vision.projector_type", ""));
  return *std::ranges::find(kTrialRuns.begin(), kTrialRuns.end() - 1, type, &TrialRun::type);
}

std::uint64_t patches_across_token(const Metadata& keys) {
  return vision_figure(keys, "spatial_merge_size",
                       vision_figure(keys, "projector.scale_factor", trial_run_of(keys).merged));
}

}  // namespace

// Few releases read the budget from the file, and those only for Qwen.
PictureOptions picture_options(const Metadata& keys) {
  const TrialRun& run = trial_run_of(keys);
  const std::uint64_t most_pixels = keys.count_or("clip.vision.image_max_pixels", 0);
  if (run.tokens_across == 0 || most_pixels == 0) return {};
  const std::uint64_t side =
      std::min<std::uint64_t>(patches_across_token(keys) * vision_figure(keys, "patch_size"), 65'536);
  const std::uint64_t most = std::clamp<std::uint64_t>(most_pixels / (side * side), 1, kMaxFigure);
  const std::uint64_t least = std::clamp<std::uint64_t>(
      ceil_div(keys.count_or("clip.vision.image_min_pixels", 0), side * side), 1, most);
  return {fmt::format(" --image-min-tokens {} --image-max-tokens {}", least, most),
          run.needs_one_batch ? std::bit_ceil(most) : 0};
}

std::uint64_t projector_buffer_bytes(const Metadata& keys) {
  const auto figure = [&](const std::string& key) { return vision_figure(keys, key); };
  const TrialRun& run = trial_run_of(keys);
  const std::uint64_t across = run.tokens_across == 0 ? figure("image_size") / figure("patch_size")
                                                      : run.tokens_across * patches_across_token(keys);
  const std::uint64_t patches = across * across;
  const std::uint64_t values = 3 * figure("embedding_length") + run.mlp_rows * figure("feed_forward_length") +
                               (run.has_mask ? patches * 4 / 3 : 0);
  // The towers take turns in one buffer.
  return std::max(checked_mul(patches, values * sizeof(float)),
                  keys.count_or("clip.has_audio_encoder", 0) != 0 ? kSoundBufferBytes : 0);
}

}  // namespace weigh
