// Opens a model for its weights, not only its headers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/metadata.h"
#include "model/model.h"
#include "recipe/layout.h"
#include "report/source.h"

namespace weigh {

// Told the share done and the bytes read. May be empty.
using OnProgress = std::function<void(double share, std::uint64_t bytes)>;

struct WeightsRequest {
  std::string adapter;  // a PEFT adapter to merge; may be empty
  bool keeps_source = false;
  OnProgress on_download;
};

// Throws if the source has no weights.
Source open_weights(const SourceRequest& request, const WeightsRequest& weights = {});

// Counting sets a broken config.json aside. This throws what is wrong with it, for a caller that needs one.
void require_sound_config(const Source& source);

// True if any matrix has fewer than 16 bits a value.
bool is_quantized(const Model& model);

// The keys of its GGUF form that are the same for every target.
Metadata source_metadata(const Source& source, const Layout& layout, const std::string& pre_tokenizer,
                         bool needs_tokenizer, std::vector<std::string>& warnings);

}  // namespace weigh
