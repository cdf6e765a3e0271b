// Opens a model for its weights, not only its headers.
#pragma once

#include <string>

#include "core/monitor.h"
#include "source/source.h"

namespace weigh {

struct WeightsRequest {
  std::string adapter;        // a PEFT adapter to merge; may be empty
  bool keeps_source = false;  // in the Hugging Face cache
  Monitor monitor;
};

// Throws if the source has no weights.
Source open_weights(const SourceRequest& request, const WeightsRequest& weights = {});

// Counting sets a broken config.json aside. This throws what is wrong with it, for a caller that needs one.
void require_sound_config(const Source& source);

// These throw if writing `path`, or files of the source's own names in `folder`, would replace one of them.
void require_apart_from(const Source& source, const std::string& path);
void require_folder_apart_from(const Source& source, const std::string& folder);

}  // namespace weigh
