// weigh quantize: writes a model in another type.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/pipeline.h"
#include "model/census.h"
#include "report/source.h"

namespace weigh {

struct QuantizeRequest {
  SourceRequest source;
  std::string target;
  // A file, or an existing folder to put "NAME-TARGET.gguf" in. Empty means the current folder.
  std::string output;
  bool overwrite = false;
  RunOptions run;
};

struct QuantizeOutput {
  std::string path;
  std::string target;
  std::uint64_t bytes = 0;  // of the whole file
  double bits_per_weight = 0;
  std::vector<NamedTally> types;
};

struct QuantizeReport {
  std::string source;
  std::string revision;
  std::vector<QuantizeOutput> outputs;
  std::vector<DroppedTensor> dropped;
  double seconds = 0;
  std::vector<std::string> warnings;
};

QuantizeReport quantize(const QuantizeRequest& request);
std::string to_json(const QuantizeReport& report);

}  // namespace weigh
