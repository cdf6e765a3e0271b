// Turns the machine and the work, as the user names them, into a Setting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/fit/plan.h"
#include "plan/fit/request.h"
#include "plan/fit/workload.h"
#include "read/model/architecture.h"
#include "read/source/source.h"

namespace weigh {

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
