// Turns the machine and the work, as the user names them, into a Setting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/plan.h"
#include "fit/workload.h"
#include "model/architecture.h"
#include "source/source.h"

namespace weigh {

struct SettingRequest {
  std::string gpu;  // without this and vram_bytes, this machine
  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> gpus;
  std::uint64_t ram_bytes = 0;
  std::optional<std::uint64_t> context_tokens;
  std::uint64_t sequences = 1;
  std::string runtime = "llama.cpp";
  std::string cache_type = "f16";
  std::uint64_t micro_batch = Workload().micro_batch;
  bool has_flash_attention = true;
  double utilization = Workload().utilization;
  bool with_projector = true;
  bool keeps_mtp = true;
  double ram_bandwidth = kSystemBandwidth;
  // Set when the default was asked for by name. The advice then does not change it.
  bool names_runtime = false;
  bool names_cache_type = false;
};

// Throws a usage Error for a request that contradicts itself.
Setting resolve_setting(const SettingRequest& request, const Architecture& architecture,
                        std::vector<std::string>& warnings);

bool can_quantize_cache(const Architecture& architecture);

// From so much of a GPU's memory on, a runtime that is not told a context takes so many tokens.
struct ContextStep {
  std::uint64_t memory_bytes = 0;
  std::uint64_t tokens = 0;
};
std::vector<ContextStep> default_contexts(Launcher launcher);
std::uint64_t default_context(const Architecture& architecture, Launcher launcher, const Device& device);

// llama.cpp refuses a text that is longer than a micro-batch, unless a decoder only embeds it.
std::uint64_t default_micro_batch(const Architecture& architecture, const Workload& workload);

// The same with the nearest cache type that the runtime has, and runs at full speed.
Setting with_runnable_cache(Setting setting, const Architecture& architecture);

// The same with what the model brings: its projector.
Setting setting_for(const Model& model, const SettingRequest& request, std::vector<std::string>& warnings);
// And with what only its files tell: its use, and a projector beside a GGUF.
Setting setting_for(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings);

}  // namespace weigh
