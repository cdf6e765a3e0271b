// What a runtime allocates beside the weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fit/devices.h"
#include "fit/workload.h"
#include "model/architecture.h"

namespace weigh {

// One summand, as --explain shows it.
struct Term {
  std::string name;
  std::string formula;
  std::uint64_t bytes = 0;
};

// Summed over all the device's cards.
struct Overhead {
  std::uint64_t kv_bytes = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t driver_bytes = 0;
  std::uint64_t gpu_buffer_bytes = 0;      // by which a GPU's compute buffers may exceed the CPU's
  std::vector<std::uint64_t> layer_bytes;  // each layer's cache or state
  std::uint64_t projector_bytes = 0;       // its weights and its buffer

  std::uint64_t reserve_bytes() const { return driver_bytes + gpu_buffer_bytes; }
  std::uint64_t total_bytes() const;
};

// Why the cache cannot be sized, as a phrase; empty if it can.
std::string obstacle_to_planning(const Architecture& architecture);

// There must be no obstacle. The arithmetic is appended to `terms`, if that is given.
Overhead overhead_of(const Architecture& architecture, const Workload& workload, const Device& device,
                     std::vector<Term>* terms = nullptr);

// The parts of overhead_of.
void add_cache(const Architecture& architecture, const Workload& workload, const Device& device,
               Overhead& overhead, std::vector<Term>* terms);
// Tokens that a layer keeps for each sequence.
std::uint64_t cached_tokens(const Architecture& architecture, const LayerFigures& layer,
                            const Workload& workload, const Device& device);
// Tokens that go through the model at once.
std::uint64_t batch_tokens(const Workload& workload, const Device& device);

}  // namespace weigh
