// Tells from a tensor's name what it is for. The patterns name mechanisms, not families, so they also
// place the tensors of a model never seen.
#pragma once

#include <cstdint>
#include <string_view>

namespace weigh {

// In the order in which they are shown.
enum class Group : std::uint8_t {
  kEmbedding,
  kAttention,
  kLinearAttention,
  kMlp,
  kExperts,
  kSharedExpert,
  kRouter,
  kNorm,
  kConvolution,
  kHyperConnection,
  kAdapter,
  kOutputHead,
  kMtp,
  kVision,
  kAudio,
  kOther,
};

std::string_view group_name(Group group);
inline bool is_backbone(Group group) {
  return group != Group::kMtp && group != Group::kVision && group != Group::kAudio;
}

// Whether a tensor counts as parameters, and if not, why.
enum class Standing : std::uint8_t { kParameter, kBuffer, kCopy, kRouterBias, kScale };

inline constexpr std::int32_t kNoLayer = -1;

struct Role {
  Group group = Group::kOther;
  Standing standing = Standing::kParameter;
  std::int32_t layer = kNoLayer;
  bool is_decoder = false;  // in the second stack of an encoder-decoder model
};

Role role_of(std::string_view name);

}  // namespace weigh
