#include "fit/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "fit/devices.h"
#include "fit/plan.h"
#include "fit/projector_load.h"
#include "fit/workload.h"
#include "model/architecture.h"

namespace weigh {
namespace {

constexpr std::uint64_t kDefaultContext = 8192;
constexpr std::uint64_t kMaxContext = 1'000'000'000;

Device requested_device(const SettingRequest& request) {
  Device device = !request.gpu.empty() ? find_device(request.gpu)
                  : request.vram_bytes ? Device{"the given memory", *request.vram_bytes}
                                       : detect_device();
  if (device.memory_bytes == 0) fail_usage("--vram is zero. Give the card's memory, as in --vram 24.");
  if (request.gpus.value_or(1) > 1 && device.kind != MemoryKind::kCard)
    fail_usage("--gpus counts cards, and {} is none. Name one with --gpu or --vram.", device.name);
  device.count = request.gpus.value_or(device.count);
  return device;
}

void check_cache(const Workload& workload, const Architecture& architecture,
                 std::vector<std::string>& warnings) {
  const CacheType& cache = workload.cache;
  const bool has_blocks = is_block_quantized(cache.keys) || is_block_quantized(cache.values);
  if (workload.runtime == Runtime::kVllm && has_blocks)
    fail_usage("vLLM has no {} cache. Choose f16, bf16 or fp8.", cache.name());
  if (is_block_quantized(cache.values) && !workload.has_flash_attention) {
    fail_usage(
        "llama.cpp quantizes cached values only with flash attention. Turn it on, or use --kv-type {}/f16.",
        to_lower(dtype_name(cache.keys)));
  }
  if (workload.runtime != Runtime::kVllm && contains(cache.name(), "fp8")) {
    warnings.push_back(fmt::format("{} has no fp8 cache. Its nearest is q8_0, which is 6% larger.",
                                   runtime_name(workload.runtime)));
  }
  if (has_blocks && workload.runtime == Runtime::kMlx)
    warnings.emplace_back(
        "mlx_lm.server keeps its cache in 16 bits. mlx_lm.generate quantizes it, with --kv-bits.");
  if (has_blocks && std::ranges::any_of(architecture.layers, [](const LayerFigures& layer) {
        return layer.key_length % 32 != 0;
      })) {
    warnings.emplace_back(
        "This model's heads do not divide into blocks of 32, so its cache cannot be quantized. Keep f16.");
  }
}

}  // namespace

Setting resolve_setting(const SettingRequest& request, const Architecture& architecture,
                        std::vector<std::string>& warnings) {
  const std::uint64_t limit = architecture.context == 0 ? UINT64_MAX : architecture.context;
  Setting setting{{request.context_tokens.value_or(std::min(kDefaultContext, limit)), request.sequences,
                   parse_runtime(request.runtime), parse_cache_type(request.cache_type), request.micro_batch,
                   request.has_flash_attention, request.utilization},
                  requested_device(request),
                  request.ram_bytes};
  const Workload& workload = setting.workload;
  if (workload.context_tokens == 0 || workload.context_tokens > kMaxContext)
    fail_usage("the context must be from 1 to {} tokens. Try -c 32k.", format_exact(kMaxContext));
  if (workload.sequences == 0 || workload.micro_batch == 0 || setting.device.count == 0 ||
      !(workload.utilization > 0 && workload.utilization <= 1)) {
    fail_usage("sequences, micro-batch and cards must be above zero, and utilization at most 1. Check them.");
  }
  if (request.ram_bytes > 0 &&
      (workload.runtime != Runtime::kLlamaCpp || setting.device.kind != MemoryKind::kCard)) {
    fail_usage(
        "--ram plans llama.cpp's offload from a card to system memory. Name a card, and leave out "
        "--runtime.");
  }
  if (workload.runtime == Runtime::kVllm && setting.device.kind == MemoryKind::kUnified)
    fail_usage("vLLM is planned for cards, not for a Mac. Choose --runtime mlx or llama.cpp.");
  if (workload.context_tokens > limit)
    warnings.push_back(fmt::format("The model's limit is {} tokens. A longer context needs rope scaling.",
                                   format_exact(limit)));
  check_cache(workload, architecture, warnings);
  const auto is_uneven = [&](const LayerFigures& layer) { return layer.heads % setting.device.count != 0; };
  if (workload.runtime == Runtime::kVllm && std::ranges::any_of(architecture.layers, is_uneven)) {
    warnings.push_back(
        fmt::format("The attention heads do not divide among {} cards, so vLLM will refuse tensor "
                    "parallelism. Choose a count that divides them.",
                    setting.device.count));
  }
  setting.workload.keeps_mtp = request.keeps_mtp;
  setting.workload.with_projector = request.with_projector;
  return setting;
}

Setting setting_for(const Model& model, const SettingRequest& request, std::vector<std::string>& warnings) {
  Setting setting = resolve_setting(request, model.architecture, warnings);
  if (request.with_projector && setting.workload.runtime == Runtime::kLlamaCpp)
    setting.workload.projector = planned_projector(model);
  return setting;
}

Setting setting_for(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings) {
  Setting setting = setting_for(source.model, request, warnings);
  Workload& workload = setting.workload;
  workload.use = use_of(source);
  if (workload.runtime != Runtime::kLlamaCpp) return setting;
  if (request.with_projector && source.model.checkpoint.format == Format::kGguf)
    workload.projector = stored_projector(source);
  // llama.cpp refuses a text that is longer than a micro-batch, unless a decoder only embeds it.
  const bool takes_texts_whole = source.model.architecture.is_encoder || workload.use > ModelUse::kEmbed;
  if (takes_texts_whole && request.micro_batch == Workload().micro_batch)
    workload.micro_batch = std::max(workload.micro_batch, workload.context_tokens);
  return setting;
}

}  // namespace weigh
