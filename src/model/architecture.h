// The figures that memory depends on, layer by layer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/metadata.h"
#include "model/config.h"

namespace weigh {

// How a layer mixes tokens.
enum class Mixer : std::uint8_t { kFull, kSliding, kLatent, kRecurrent, kUnknown };

std::string_view mixer_name(Mixer mixer);

struct LayerFigures {
  Mixer mixer = Mixer::kUnknown;
  std::uint64_t heads = 0;
  std::uint64_t kv_heads = 0;
  std::uint64_t key_length = 0;
  std::uint64_t value_length = 0;
  std::uint64_t window = 0;
};

// A figure that the source does not give is zero.
struct Architecture {
  std::string name;  // the config's model_type, or GGUF's architecture
  std::uint64_t hidden = 0;
  std::uint64_t vocabulary = 0;
  std::uint64_t context = 0;
  std::uint64_t experts = 0;
  std::uint64_t experts_used = 0;
  std::vector<LayerFigures> layers;  // MTP layers are not among them
};

Architecture architecture_from_config(const Config& config);
Architecture architecture_from_gguf(const Metadata& metadata);

}  // namespace weigh
