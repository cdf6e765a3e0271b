// The commands that make and serve a quant.
#pragma once

#include <string>
#include <vector>

#include "fit/plan.h"
#include "fit/quants.h"
#include "source/source.h"

namespace weigh {

// Where the commands that fit and the page suggest find a quant.
struct QuantPlace {
  std::string source;        // as `weigh quantize` takes it
  std::string path;          // that is served
  bool is_on_hub = false;    // `path` is "owner/name:quant", for llama-server's -hf
  bool is_to_write = false;  // `path` does not exist until the quant is written
};
QuantPlace place_of(const Source& source, const QuantWeights& weights, Runtime runtime);

// `is_estimate` says that weigh cannot convert this model itself.
std::vector<std::string> commands_for(const Source& source, const FitOption& option, const Setting& setting,
                                      bool is_estimate);

}  // namespace weigh
