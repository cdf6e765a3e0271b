// Adds cache and buffers to a quant's weights, and compares the sum with a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fit/devices.h"
#include "model/architecture.h"

namespace weigh {

enum class Verdict : std::uint8_t { kYes, kTight, kNo };

std::string_view verdict_name(Verdict verdict);
// No over the memory, tight with under a tenth of it free.
Verdict verdict_for(std::uint64_t needed_bytes, std::uint64_t memory_bytes);

struct Workload {
  std::uint64_t context_tokens = 0;  // of each sequence
  std::uint64_t sequences = 1;
};

struct FitOption {
  std::string quant;
  double bits_per_weight = 0;
  std::uint64_t weights_bytes = 0;
  std::uint64_t kv_bytes = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t reserve_bytes = 0;
  // These two need a device.
  std::optional<Verdict> verdict;
  std::optional<std::uint64_t> max_context;

  std::uint64_t total_bytes() const;
};

// Completes an option whose weights are set, as llama.cpp allocates with flash attention and an f16 cache.
// Throws if a layer's cache is of a kind that it cannot size.
void plan_memory(FitOption& option, const Architecture& architecture, const Workload& workload,
                 const std::optional<Device>& device);

}  // namespace weigh
