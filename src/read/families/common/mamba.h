// What the hybrids with Mamba layers share.
#pragma once

#include <string_view>

#include "read/families/common/family.h"

namespace weigh {

// The convolution over `channels`, in `module`.
void mamba_convolution(Formula& model, std::string_view module, std::uint64_t channels, bool has_bias);
void mamba2_layer(Formula& model, std::string_view module, bool has_bias, bool has_convolution_bias);

// The sizes, and which layers attend. `rank` is that of the time step, or Mamba-2's number of heads.
void mamba_keys(GgufKeys& keys, std::uint64_t rank);
void mamba2_keys(GgufKeys& keys);

// Transforms for Mamba-2, where GGUF has a row for each head's figure and for each group's norm.
void row_for_each_head(const Config& config, View& view);
void decay_for_each_head(const Config& config, View& view);
void row_for_each_group(const Config& config, View& view);

}  // namespace weigh
