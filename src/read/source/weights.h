// Opens a model for its weights, not only its headers.
#pragma once

#include <string>

#include "base/core/monitor.h"
#include "read/decode/equality.h"
#include "read/source/source.h"

namespace weigh {

struct WeightsRequest {
  std::string adapter;  // to merge; may be empty
  Monitor monitor;
  Thoroughness thoroughness =
      Thoroughness::kWhole;  // in comparing a stored head with the embedding it is tied to
};

// Gives the model that its own library would load: with a trainer's prefixes dropped, its tying settled and
// any adapter merged. An adapter alone stands for itself on its base. Throws if the source has no weights.
Source open_weights(const SourceRequest& request, const WeightsRequest& weights = {});

// True if an adapter lies beside the weights, and none was named.
bool has_unmerged_adapter(const Source& source);
std::string unmerged_adapter_notice(const Source& source);

// Counting sets a broken config.json aside. This throws what is wrong with it, for a caller that needs one.
void require_sound_config(const Source& source);

// These throw if writing `path`, or files of the source's own names in `folder`, would replace one of them.
void require_apart_from(const Source& source, const std::string& path);
void require_folder_apart_from(const Source& source, const std::string& folder);

// Throws if a local file of weights is no longer what was opened.
void require_unchanged(const Source& source);

}  // namespace weigh
