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

// How far the estimates were off in one run on this machine, each as measured time over estimated time.
struct Timing {
  std::string label;  // a later run with the same one replaces it
  bool is_offloaded = false;
  double estimated_step_seconds = 0;
  double step_ratio = 1;
  double cache_ratio = 1;  // of what a full context adds to a step
  double prompt_ratio = 1;
};

struct Setting {
  Workload workload;
  Device device;
  std::uint64_t ram_bytes = 0;  // that llama.cpp may offload to
  double ram_bandwidth = kSystemBandwidth;
  Backend backend = Backend::kCuda;
  std::uint64_t cpu_cores = 8;
  bool offloads_when_tight = false;
  std::optional<std::uint64_t> cpu_expert_layers;
  std::shared_ptr<const std::vector<Timing>> timings;  // null unless this machine has some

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
  // What a token may be multiplied with. Without them there is no estimate of speed.
  std::uint64_t dense_values = 0;  // in the layers, without the routed experts
  std::uint64_t expert_values = 0;
  std::uint64_t layer_tensors = 0;  // without experts and biases, so about one for each kernel

  // The -ngl that puts all of it on a GPU.
  std::uint64_t all_layers() const { return layer_bytes.size() + mtp_layers + 1; }
  // Only another tool can make it.
  bool is_foreign() const { return !is_written && !is_stored; }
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

// One summand of a time.
struct TimeTerm {
  std::string_view name;
  bool is_of_prompt = false;
  double factor = 0;  // fitted: real time over the time at peak rates
  double seconds = 0;
  double full_seconds = 0;
};

// "Full" is with every sequence at its typical length, or else at its limit.
struct Speed {
  std::uint64_t sequences = 1;
  double step_seconds = 0;  // these two are zero for a model that writes no text
  double full_step_seconds = 0;
  double prompt_seconds = 0;  // for each token
  double full_prompt_seconds = 0;
  double first_token_seconds = 0;  // after a prompt of that length, with none waiting before it
  bool is_corrected = false;       // by runs on this machine
  std::vector<TimeTerm> terms;     // before that correction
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
  std::optional<Speed> speed;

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
  // Tokens written in a second of a chat, reading included. On a usual card, if the device is not known.
  double chat_speed = 0;
  double full_step_seconds = 0;  // likewise

  std::uint64_t bytes_with_projector() const {
    return option.weights.bytes + setting.workload.projector.bytes;
  }
  // It leaves a card too little for a desktop.
  bool crowds_desktop() const;
  bool fits_well() const;
  // A good quant that gives each sequence so many tokens a second at its usual length.
  bool serves(double least_speed) const;
};

struct ReadyMade {
  std::string repository;
  std::uint64_t downloads = 0;
  Choice choice;  // its weights have the size of its files
  std::vector<std::string> commands;
};

struct CardChoice {
  Choice choice;
  std::vector<std::string> commands;
};

// The way to a running model that costs the least time and download.
struct NextStep {
  std::string quant;
  std::string repository;  // of a quant that is ready-made
  std::vector<std::string> commands;
  std::uint64_t download_bytes = 0;
};

// What --measure found for a weightless copy of a quant.
struct Measurement {
  std::string source;
  std::string quant;
  Backend backend = Backend::kCpu;
  std::uint64_t sequences = 1;
  std::uint64_t device_bytes = 0;   // without the driver's share and a projector
  std::uint64_t planned_bytes = 0;  // for the same things
  std::uint64_t prompt_tokens = 0;
  double prompt_seconds = 0;       // for each token
  double step_seconds = 0;         // zero for a model that writes no text
  std::uint64_t depth_tokens = 0;  // as far as the context could be filled in the time, which may be zero
  double deep_step_seconds = 0;
};

// A built-in model's place in the list of what a machine can run.
struct Rank {
  std::optional<double> score;  // in doublings of size; none if it does not fit
  bool is_listed = false;       // among the best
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
  std::optional<ReadyMade> usual_quant;  // of a built-in model, known without asking the Hub
  std::string ollama_name;               // in Ollama's library, if that quant fits too
  std::uint64_t download_bytes = 0;      // of `commands`
  std::uint64_t active_parameters = 0;
  std::vector<std::string> uses;  // "chat", "code", "pictures", "embedding" ...
  std::string superseded_by;
  Rank rank;
  std::vector<CardChoice> cards;  // the fewest of each kind that serve the work, where that was asked

  std::optional<NextStep> next_step() const;
  bool nothing_fits() const;
  // The most precise option of 4 to 8 bits that fits; null if there is none.
  const FitOption* best_from_4_to_8_bits() const;
};

}  // namespace weigh
