#include "fit/plan.h"

#include <algorithm>

#include "core/error.h"
#include "core/sizes.h"

namespace weigh {
namespace {

constexpr std::uint64_t kCellPadding = 256;
constexpr std::uint64_t kMicroBatch = 512;
constexpr std::uint64_t kDriverReserveBytes = 512 * kMiB;

std::uint64_t cache_bytes_per_token(const Architecture& architecture) {
  std::uint64_t values = 0;
  // llama.cpp gives these families' sliding layers a cache of full length.
  const bool ignores_window =
      architecture.name == "mistral" || architecture.name == "mixtral" || architecture.name == "phi3";
  for (const LayerFigures& layer : architecture.layers) {
    if (layer.mixer != Mixer::kFull && !(layer.mixer == Mixer::kSliding && ignores_window)) {
      fail("weigh cannot size the cache of {} layers. Use `weigh fit --params` for the weights alone.",
           mixer_name(layer.mixer));
    }
    values =
        checked_add(values, checked_mul(layer.kv_heads, checked_add(layer.key_length, layer.value_length)));
  }
  if (values == 0)
    fail(
        "the source does not describe its attention layers. Use `weigh fit --params` for the weights alone.");
  return checked_mul(values, 2);
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  return verdict == Verdict::kYes ? "yes" : verdict == Verdict::kTight ? "tight" : "no";
}

Verdict verdict_for(std::uint64_t needed_bytes, std::uint64_t memory_bytes) {
  if (needed_bytes > memory_bytes) return Verdict::kNo;
  return (memory_bytes - needed_bytes) * 10 < memory_bytes ? Verdict::kTight : Verdict::kYes;
}

std::uint64_t FitOption::total_bytes() const {
  return checked_add(checked_add(weights_bytes, kv_bytes), state_bytes + buffer_bytes + reserve_bytes);
}

void plan_memory(FitOption& option, const Architecture& architecture, const Workload& workload,
                 const std::optional<Device>& device) {
  const std::uint64_t token_bytes = checked_mul(cache_bytes_per_token(architecture), workload.sequences);
  option.kv_bytes = checked_mul(round_up(workload.context_tokens, kCellPadding), token_bytes);
  option.buffer_bytes =
      checked_mul(architecture.vocabulary + 2 * architecture.hidden, kMicroBatch * sizeof(float));
  option.reserve_bytes = kDriverReserveBytes;
  if (!device) return;
  option.verdict = verdict_for(option.total_bytes(), device->memory_bytes);
  const std::uint64_t room =
      device->memory_bytes - std::min(device->memory_bytes, option.total_bytes() - option.kv_bytes);
  const std::uint64_t longest = room / token_bytes / kCellPadding * kCellPadding;
  option.max_context = architecture.context == 0 ? longest : std::min(longest, architecture.context);
}

}  // namespace weigh
