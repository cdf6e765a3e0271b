// A baseline's prediction for one token, small enough to keep, and its distance from a candidate's.
//
// Every token at least as likely as a threshold is kept. The others are sampled in proportion to their
// probability and weighted by its inverse, so that the estimate of the KL divergence has no bias.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace weigh {

// With the header, under 8,000 bytes.
inline constexpr std::size_t kMostSketchEntries = 990;

struct Sketch {
  struct Header {
    std::int32_t top = 0;
    float next_log_probability = 0;
    float threshold = 0;  // zero when every token is kept, in order and without ids
    std::uint32_t count = 0;
  } header;
  std::vector<std::int32_t> ids;
  std::vector<float> log_probabilities;
};

struct TokenScore {
  float divergence = 0;  // of the candidate from the baseline, in nats
  float agreement = 0;   // one if they have the same top token
  float added_loss = 0;  // the candidate's negative log-likelihood less the baseline's
  float baseline_loss = 0;
};

// `next` is the token that really follows. Both are empty for logits that hold NaN or infinity.
std::optional<Sketch> make_sketch(std::span<const float> logits, std::int32_t next, bool is_exact,
                                  std::uint64_t seed);
std::optional<TokenScore> score_token(const Sketch& baseline, std::span<const float> logits,
                                      std::int32_t next);

}  // namespace weigh
