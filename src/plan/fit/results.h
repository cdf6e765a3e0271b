// What `weigh fit` finds for one model.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/sizes.h"
#include "plan/fit/devices.h"
#include "plan/fit/workload.h"
#include "read/formats/metadata.h"
#include "read/model/census.h"
#include "read/model/packing.h"
#include "read/source/request.h"

namespace weigh {

enum class Verdict : std::uint8_t { kYes, kTight, kNo };

std::string_view verdict_name(Verdict verdict);

struct Setting {
  Workload workload;
  Device device;
  std::uint64_t ram_bytes = 0;  // that llama.cpp may offload to
  double ram_bandwidth = kSystemBandwidth;

  // What the runtime may take of the device.
  std::uint64_t usable_bytes() const;
};

struct QuantWeights {
  std::string quant;
  std::string path;         // of a file that exists already
  bool is_stored = false;   // the source as it is
  bool is_written = true;   // weigh can make it
  bool is_common = true;    // worth a row by default
  bool is_runnable = true;  // by the runtime that was asked for

  std::uint64_t bytes = 0;
  std::uint64_t values = 0;
  std::uint64_t lookup_bytes = 0;           // embedding tables that no head shares: a token reads one row
  std::vector<std::uint64_t> layer_bytes;   // experts included
  std::vector<std::uint64_t> expert_bytes;  // routed ones, by layer
  std::uint64_t idle_bytes = 0;             // towers and MTP
  std::vector<NamedTally> types;
  std::string obstacle;            // why weigh cannot write this folder
  std::uint64_t mtp_layers = 0;    // which -ngl counts too
  bool is_native = false;          // the model was trained for this form
  Scheme scheme = Scheme::kPlain;  // of a stored folder's packed weights
  // vLLM can cut every matrix, and its groups, only among a number of cards that divides this. Zero for any.
  std::uint64_t split_unit = 0;
  bool has_blocks = false;               // scales for 128 rows at a time
  std::vector<std::string> concerns;     // for which `weigh quantize` would stop
  std::set<Allowance> allowances;        // that let it go on
  std::shared_ptr<const Metadata> keys;  // of an embedder's or reranker's GGUF that is yet to be written

  // The -ngl that puts all of it on a GPU.
  std::uint64_t all_layers() const { return layer_bytes.size() + mtp_layers + 1; }
  double bits_per_weight() const {
    return 8.0 * static_cast<double>(bytes) / static_cast<double>(std::max<std::uint64_t>(values, 1));
  }
};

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

// A quant and a way to run it.
struct Choice {
  FitOption option;
  Setting setting;  // which may differ from the one that was asked for
  double typical_loss = 0;
  double cost = 0;  // by which choices are ranked, in the same unit

  bool fits_well() const;
};

struct ReadyMade {
  std::string repository;
  std::uint64_t downloads = 0;
  Choice choice;  // its weights have the size of its files
  std::vector<std::string> commands;
};

struct ModelFit {
  std::string source;  // empty when only a parameter count was given
  std::string revision;
  std::uint64_t parameters = 0;
  bool weights_only = false;
  bool is_estimate = false;
  std::optional<Setting> setting;
  std::vector<FitOption> options;  // from the most precise to the least
  std::string recommended;         // empty when nothing is known to fit
  std::string reason;
  std::vector<std::string> commands;
  std::vector<std::string> remedies;
  std::vector<std::string> assumptions;
  std::string explained;  // the quant that `terms` add up to
  std::vector<Term> terms;
  // The recommended quant as the commands run it. `options` always have the setting that was asked for.
  std::optional<Choice> choice;
  std::optional<Choice> runner_up;
  std::vector<std::string> requirements;  // of the commands
  std::vector<ReadyMade> ready_made;

  bool nothing_fits() const;
  // The most precise option of 4 to 8 bits that fits; null if there is none.
  const FitOption* best_from_4_to_8_bits() const;
};

}  // namespace weigh
