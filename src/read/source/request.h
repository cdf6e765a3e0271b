// What the user names as a model.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "base/io/network_hooks.h"

namespace weigh {

// What gives a worse or a doubtful result, so that weigh stops unless the user allows it.
enum class Allowance : std::uint8_t {
  kRequantize,       // quantizing a quant again
  kUnmergedAdapter,  // leaving out an adapter that lies beside the weights
  kUncalibrated,     // choosing or applying types without the calibration that they need
  kApproximation,    // a file whose results differ from the original's even in 16 bits
  kVllmOnly,         // a folder that transformers misreads
  kUnknownFamily,    // a folder of a family that weigh cannot vouch for
  kUnpinned,         // a part of a source that may change between the parts
  kNewerOllama,      // a Modelfile that only Ollama 0.30 or later loads
};

// As --allow takes it: "requantize", "unmerged-adapter".
std::string_view allowance_name(Allowance allowance);
// Throws a usage Error that lists the names.
Allowance parse_allowance(std::string_view name);

struct SourceRequest {
  std::string name;      // a path, a Hub name, an address or a built-in profile
  std::string revision;  // optional
  NetworkHooks network;
  std::set<Allowance> allowed;
};

}  // namespace weigh
