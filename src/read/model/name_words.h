// What the dot-separated words of tensor names mean. The words name mechanisms, not families, so they also
// place the tensors of a model never seen.
#pragma once

#include <cstdint>
#include <string_view>

namespace weigh {

enum class NameWord : std::uint8_t {
  kUnknown,
  kNumber,
  kStack,  // a list of layers: a number follows
  kVision,
  kAudio,
  kProjector,  // from a tower into the language model
  kMtp,
  kMtpInput,  // occurs only in a multi-token prediction layer
  kEmbedding,
  kHead,
  kNorm,
  kAttention,
  kAttentionMatrix,
  kRecurrent,
  kRecurrentState,  // occurs only in a recurrent mixer, whatever that is called
  kRecurrentMatrix,
  kMixer,  // attention, recurrent or feed-forward: the next part tells
  kMlp,
  kExperts,
  kSharedExpert,
  kRouter,
  kGate,    // a router inside a feed-forward module
  kOutput,  // the head outside layers, BERT's second feed-forward matrix inside
  kConvolution,
  kHyperConnection,
};

// In any letter case.
NameWord meaning_of(std::string_view word);

}  // namespace weigh
