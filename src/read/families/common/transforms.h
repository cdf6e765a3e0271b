// The changes to tensors that several families' GGUF forms share.
#pragma once

#include <string>
#include <vector>

#include "read/model/config.h"
#include "read/model/view.h"

namespace weigh {

struct NamedView {
  std::string name;
  View view;
};

// For norms that multiply by one plus their weight, which GGUF stores as the sum.
void add_one(const Config& config, View& view);
// For queries and keys, where transformers rotates the two halves of a head against each other and
// llama.cpp rotates neighbours.
void interleave_halves(const Config& config, View& view);
// The same for heads of any width.
void interleave_heads(std::uint64_t width, View& view);
// A recurrence's A_log becomes A.
void decay_from_log(const Config& config, View& view);
// A convolution's [channels, 1, taps] becomes [channels, taps]. Its bias stays as it is.
void flatten_kernel(const Config& config, View& view);

// Llama 3 slows long wavelengths down, which GGUF stores as one divisor for each pair. Empty for other ropes.
std::vector<NamedView> llama3_rope_divisors(const Config& config);

}  // namespace weigh
