// weigh inspect: what is in a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/census.h"
#include "report/source.h"

namespace weigh {

struct InspectRequest {
  SourceRequest source;
  bool with_tensors = false;
};

struct InspectReport {
  InspectRequest request;
  Source source;
  Census census;
  std::uint64_t header_bytes = 0;  // of all weight files
  Transfer transfer;
  std::vector<std::string> warnings;
};

InspectReport inspect(const InspectRequest& request);
std::string to_json(const InspectReport& report);

}  // namespace weigh
