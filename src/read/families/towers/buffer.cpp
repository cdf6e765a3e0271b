// What llama.cpp reserves to run each kind of projector.
#include <algorithm>
#include <array>

#include "read/families/towers/projector.h"

namespace weigh {
namespace {

constexpr std::uint64_t kSoundBufferBytes = 154 * kMiB;  // for 30 seconds through Gemma 4's audio tower

// How llama.cpp runs the picture that it reserves for at its start, with flash attention.
struct TrialRun {
  std::string_view type;
  std::uint64_t tokens_across;  // zero where all pictures have one size
  std::uint64_t merged;         // patches across a token, unless the file says
  std::uint64_t mlp_rows;       // alive at once for each patch
  bool has_mask = false;
};

constexpr auto kTrialRuns = std::to_array<TrialRun>({
    {"qwen2vl_merger", 46, 2, 1},
    {"qwen2.5vl_merger", 46, 2, 2, true},
    {"qwen3vl_merger", 46, 2, 1},
    {"pixtral", 16, 1, 3},
    {"gemma4v", 16, 3, 3},
    {"", 0, 1, 2},
});

}  // namespace

std::uint64_t projector_buffer_bytes(const Metadata& keys) {
  const auto figure = [&](const std::string& key, std::uint64_t fallback) {
    return std::clamp<std::uint64_t>(keys.count_or("clip.vision." + key, fallback), 1, 65'536);
  };
  const std::string type =
      keys.text_or("clip.projector_type", keys.text_or("clip.vision.projector_type", ""));
  const TrialRun& run = *std::ranges::find(kTrialRuns.begin(), kTrialRuns.end() - 1, type, &TrialRun::type);
  const std::uint64_t across =
      run.tokens_across == 0
          ? figure("image_size", 0) / figure("patch_size", 0)
          : run.tokens_across * figure("spatial_merge_size", figure("projector.scale_factor", run.merged));
  const std::uint64_t patches = across * across;
  const std::uint64_t values = 3 * figure("embedding_length", 0) +
                               run.mlp_rows * figure("feed_forward_length", 0) +
                               (run.has_mask ? patches * 4 / 3 : 0);
  return checked_add(checked_mul(patches, values * sizeof(float)),
                     keys.count_or("clip.has_audio_encoder", 0) != 0 ? kSoundBufferBytes : 0);
}

}  // namespace weigh
