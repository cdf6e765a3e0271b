// Tells from the weights' names what each is for.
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

// A tensor's standing is whether it counts as parameters, and if not, why.
enum class Standing : std::uint8_t {
  kParameter,
  kBuffer,      // a mask, a rope table or a running statistic
  kCopy,        // of another tensor, as a tied head is of the embedding
  kRouterBias,  // corrects the choice of experts, and is not trained
  kScale,       // for activations or the cache
};

// How a layer mixes tokens.
enum class Mixer : std::uint8_t {
  kFull,
  kSliding,
  kChunked,     // attends within fixed blocks of tokens
  kLatent,      // caches one low-rank vector for all heads
  kCompressed,  // a window, and pooled summaries of the tokens before it
  kRecurrent,   // linear attention and state-space layers
  kConvolution,
  kNone,  // the layer is an MLP or experts alone
  kUnknown,
};

inline constexpr std::int32_t kNoLayer = -1;

struct Role {
  Group group = Group::kOther;
  Standing standing = Standing::kParameter;
  std::int32_t layer = kNoLayer;
  // The name's first characters that name its list of layers, as an encoder and a decoder have one each.
  std::uint16_t stack_length = 0;
};

struct Model;

// Sets the role of every weight. A standing other than kParameter that is already set stays.
void assign_roles(Model& model);

}  // namespace weigh
