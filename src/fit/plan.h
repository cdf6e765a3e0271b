// Adds cache and buffers to a quant's weights, and compares the sum with a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/sizes.h"
#include "fit/devices.h"
#include "fit/overhead.h"
#include "fit/quants.h"
#include "fit/workload.h"
#include "model/architecture.h"

namespace weigh {

enum class Verdict : std::uint8_t { kYes, kTight, kNo };
std::string_view verdict_name(Verdict verdict);
// No over the memory, tight with under a tenth of it free.
Verdict verdict_for(std::uint64_t needed_bytes, std::uint64_t memory_bytes);

// What is assumed of system memory unless the user says: two channels of DDR5.
inline constexpr double kSystemBandwidth = 90e9;

struct Setting {
  Workload workload;
  Device device;
  std::uint64_t ram_bytes = 0;  // that llama.cpp may offload to
  double ram_bandwidth = kSystemBandwidth;

  // What the runtime may take of the device.
  std::uint64_t usable_bytes() const;
};

// In llama.cpp's terms.
struct Offload {
  std::uint64_t gpu_layers = 0;         // -ngl: the output layer, an MTP head, then the last layers
  std::uint64_t cpu_expert_layers = 0;  // --n-cpu-moe: the first layers' routed experts
};

struct FitOption {
  QuantWeights weights;
  Overhead overhead;
  std::uint64_t host_bytes = 0;        // the part of the total that stays in system memory
  std::uint64_t host_cache_bytes = 0;  // of that, cache and state
  std::optional<Offload> offload;
  std::optional<Verdict> verdict;
  std::optional<std::uint64_t> max_context;
  std::optional<std::uint64_t> max_requests;  // of full length, in vLLM
  std::optional<double> speed_bound;          // tokens a second, for one sequence
  std::optional<double> full_speed_bound;     // the same once its context is full
  std::vector<std::uint64_t> card_layers;     // llama.cpp's --tensor-split, on several cards
  std::uint64_t tensor_cards = 1;             // vLLM's --tensor-parallel-size

  std::uint64_t total_bytes() const { return checked_add(weights.bytes, overhead.total_bytes()); }
  std::uint64_t device_bytes() const { return total_bytes() - host_bytes; }
  bool fits() const { return verdict && verdict != Verdict::kNo; }
};

FitOption plan_option(QuantWeights weights, const Architecture& architecture, const Setting& asked);

// The least that one token takes, at the start of a sequence or with its context full. The device must have a
// bandwidth.
double token_seconds(const FitOption& option, const Architecture& architecture, const Setting& setting,
                     bool is_full);

// Of the weights, what one token reads.
std::uint64_t active_bytes(const QuantWeights& weights, const Architecture& architecture);

}  // namespace weigh
