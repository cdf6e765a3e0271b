// What `weigh check` is asked, and what it finds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/monitor.h"
#include "read/source/request.h"

namespace weigh {

struct CheckRequest {
  SourceRequest source;
  bool with_data = false;
  std::string
      against;  // the Hub repository whose hashes a local copy should have, or the original of a quant
  Monitor monitor;
};

enum class Outcome : std::uint8_t { kPass, kWarn, kFail, kSkip };

std::string_view outcome_name(Outcome outcome);

struct Finding {
  Outcome outcome = Outcome::kSkip;
  std::string summary;
  std::vector<std::string> details;  // one for each file or tensor at fault
};

struct Check {
  std::string name;
  Finding finding;
  std::string file;  // which of several GGUF files it is about; otherwise empty
};

struct CheckReport {
  std::string source;
  std::string revision;
  std::vector<Check> checks;
  std::vector<std::string> warnings;

  std::size_t count(Outcome outcome) const;
};

}  // namespace weigh
