// A wish for an output of some size.
#pragma once

#include <cstdint>
#include <optional>

#include "plan/fit/request.h"

namespace weigh {

// At most one of these.
struct SizeRequest {
  std::optional<std::uint64_t> bytes;  // of the whole output
  std::optional<double> bits;          // for each weight, without the header
  SettingRequest setting;              // the most that its device holds

  bool names_device() const { return !setting.gpu.empty() || setting.vram_bytes; }
  bool is_given() const { return bytes || bits || names_device(); }
};

}  // namespace weigh
