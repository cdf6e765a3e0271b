// weigh calibrate: measures an importance matrix.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/dataset/text_use.h"
#include "read/source/request.h"
#include "run/calibrate/request.h"
#include "write/convert/run_options.h"

namespace weigh {

struct CalibrateRequest {
  SourceRequest source;
  CalibrationRequest calibration;
  std::string output;  // by default NAME-imatrix.gguf
  bool overwrite = false;
  RunOptions run;
  Monitor monitor;
  std::string adapter;  // to merge into the source
};

struct CalibrateReport {
  std::string source;
  std::string path;
  std::uint64_t bytes = 0;
  std::uint64_t tokens = 0;
  std::uint64_t matrices = 0;
  std::vector<std::string> warnings;
  std::optional<TextUse> text;  // if it is the user's
};

CalibrateReport calibrate(const CalibrateRequest& request);
std::string to_json(const CalibrateReport& report);

}  // namespace weigh
