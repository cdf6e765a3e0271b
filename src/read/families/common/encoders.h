// What BERT and its kin share.
#pragma once

#include <cstdint>

#include "read/families/common/family.h"

namespace weigh {

inline constexpr Traits kEncoderTraits{.is_encoder = true, .is_plain_encoder = true};

// False for a model that tags tokens or finds answers, for which llama.cpp has no head.
bool embeds_or_classifies(const Config& config);

// The heads that predict masked words, which an embedder has no use for.
void masked_word_heads(Formula& model);

void encoder_keys(GgufKeys& keys, std::uint64_t feed_forward_length, double epsilon);

Family encoder_family(Family family);

}  // namespace weigh
