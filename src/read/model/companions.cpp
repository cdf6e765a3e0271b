#include "read/model/companions.h"

#include <span>
#include <string>

#include "base/core/error.h"

namespace weigh {

JsonNode quantization_config(const Model& model) {
  for (const JsonNode& holder : {model.config.root, model.config.text}) {
    const JsonNode settings = holder.first_of({"quantization_config", "quantization", "compression_config"});
    if (settings.is_object()) return settings;
  }
  return model.checkpoint.quantization;
}

const StoredTensor* find_companion(const Checkpoint& checkpoint, const Weight& weight,
                                   std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    for (const std::uint32_t index : weight.packing.companions) {
      if (checkpoint.tensors[index].name.ends_with(ending)) return &checkpoint.tensors[index];
    }
  }
  return nullptr;
}

const StoredTensor* quant_state_of(const Checkpoint& checkpoint, const Weight& weight) {
  return find_companion(checkpoint, weight, {"bitsandbytes__nf4", "bitsandbytes__fp4"});
}

JsonNode read_quant_state(const Checkpoint& checkpoint, const Weight& weight) {
  const StoredTensor* state = quant_state_of(checkpoint, weight);
  if (state == nullptr || state->bytes > kMiB)
    fail("tensor {} lacks a sound quant_state. Check that every shard is there.", weight.name);
  std::string text(state->bytes, '\0');
  checkpoint.files[state->file].source->read(state->offset, std::as_writable_bytes(std::span(text)));
  return JsonNode::parse(text, state->name);
}

}  // namespace weigh
