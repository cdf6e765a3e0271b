#include "fit/advice.h"

#include <functional>

#include "core/text.h"
#include "core/units.h"

namespace weigh {
namespace {

bool is_candidate(const FitOption& option) { return option.weights.is_common && option.weights.is_runnable; }

// llama.cpp has no fp8 cache, and q8_0 is its nearest.
std::string llama_cpp_cache_name(DType type) {
  return bits_per_value(type) == 8 ? "q8_0" : to_lower(dtype_name(type));
}

std::string llama_cpp_flags(const FitOption& option, const Setting& setting) {
  const Workload& workload = setting.workload;
  std::string flags =
      fmt::format("-c {} -np {}", workload.context_tokens * workload.sequences, workload.sequences);
  if (setting.device.kind != MemoryKind::kSystem)
    flags +=
        fmt::format(" -ngl {}", option.offload ? option.offload->gpu_layers : option.weights.all_layers());
  if (option.offload && option.offload->cpu_expert_layers > 0)
    flags += fmt::format(" --n-cpu-moe {}", option.offload->cpu_expert_layers);
  if (workload.cache.name() != "f16")
    flags += fmt::format(" -ctk {} -ctv {}", llama_cpp_cache_name(workload.cache.keys),
                         llama_cpp_cache_name(workload.cache.values));
  if (workload.micro_batch != Workload().micro_batch)
    flags += fmt::format(" -ub {} -b {}", workload.micro_batch,
                         std::max<std::uint64_t>(workload.micro_batch, 2048));
  return flags + (workload.has_flash_attention ? " -fa on" : " -fa off");
}

// Empty for a model with no sliding layer.
std::string window_assumption(const Architecture& architecture, Setting setting) {
  const auto layer = std::ranges::find_if(architecture.layers,
                                          [](const LayerFigures& figures) { return figures.window > 0; });
  if (layer == architecture.layers.end()) return {};
  setting.workload.context_tokens = kGiB * 4;
  const Runtime runtime = setting.workload.runtime;
  if (cached_tokens(architecture, *layer, setting.workload, setting.device) >=
      setting.workload.context_tokens)
    return fmt::format("{} ignores this model's window, and keeps the whole context in every layer.",
                       runtime_name(runtime));
  return fmt::format("Sliding layers keep their window and one batch, not the whole context{}.",
                     runtime == Runtime::kLlamaCpp ? " (without --swa-full)" : "");
}

}  // namespace

Recommendation recommend(std::span<const FitOption> options, double most_bits) {
  const auto largest = [&](Verdict verdict, bool is_offloaded, double least, double most) {
    const FitOption* best = nullptr;
    for (const FitOption& option : options) {
      const double bits = option.weights.bits_per_weight();
      const bool suits = is_candidate(option) && option.verdict == verdict &&
                         option.offload.has_value() == is_offloaded && bits >= least &&
                         bits <= std::min(most, most_bits);
      // The most precise come first, whatever their size. Where memory is tight, the lightest is the safest.
      if (suits &&
          (best == nullptr || (verdict == Verdict::kTight && option.weights.bytes < best->weights.bytes)))
        best = &option;
    }
    return best;
  };
  constexpr double kAny = 64;
  if (const FitOption* best = largest(Verdict::kYes, false, 4, kAny))
    return {best, "the highest precision that leaves a tenth of the memory free"};
  if (const FitOption* best = largest(Verdict::kYes, true, 4, 5))
    return {best, "four bits do not fit the card alone, so a part runs from system memory"};
  for (const bool is_offloaded : {false, true}) {
    if (const FitOption* best = largest(Verdict::kYes, is_offloaded, 0, kAny))
      return {best, "the highest precision that leaves a tenth of the memory free"};
  }
  for (const bool is_offloaded : {false, true}) {
    if (const FitOption* best = largest(Verdict::kTight, is_offloaded, 0, kAny))
      return {best, "the lightest that fits, though with under a tenth of the memory free"};
  }
  return {};
}

std::vector<std::string> remedies(std::span<const FitOption> options, const Architecture& architecture,
                                  const Setting& setting) {
  const FitOption* base = &options.front();
  for (const FitOption& option : options) {
    if (is_candidate(option) && option.weights.bits_per_weight() >= 4 &&
        option.weights.bytes < base->weights.bytes)
      base = &option;
  }
  if (base->fits()) return {};
  const std::string& quant = base->weights.quant;
  const auto fits_with = [&](const std::function<void(Setting&)>& change) {
    Setting changed = setting;
    change(changed);
    return plan_option(base->weights, architecture, changed);
  };
  std::vector<std::string> found;
  if (base->max_context >= 256)
    found.push_back(fmt::format("A shorter context: {} fits with -c {}.", quant, *base->max_context));
  const bool is_vllm = setting.workload.runtime == Runtime::kVllm;
  for (const std::string_view type : split(is_vllm                                ? "fp8"
                                           : setting.workload.has_flash_attention ? "q8_0 q4_0"
                                                                                  : "f16",
                                           ' ')) {
    if (!fits_with([&](Setting& changed) { changed.workload.cache = parse_cache_type(type); }).fits())
      continue;
    found.push_back(fmt::format("A smaller cache: {} fits with --kv-type {}.", quant, type));
    break;
  }
  const std::string more_memory =
      fmt::format("More memory: {} needs {}.", quant, format_binary_bytes(base->device_bytes()));
  if (setting.device.kind != MemoryKind::kCard) {
    found.push_back(more_memory);
    return found;
  }
  for (std::uint64_t count = 2; count <= 1024; count = is_vllm || count >= 8 ? 2 * count : count + 1) {
    if (!fits_with([&](Setting& changed) { changed.device.count = count; }).fits()) continue;
    found.push_back(fmt::format("More cards: {} fits with --gpus {}.", quant, count));
    break;
  }
  if (setting.workload.runtime == Runtime::kLlamaCpp) {
    const FitOption offloaded = fits_with([](Setting& changed) { changed.ram_bytes = UINT64_MAX; });
    if (offloaded.fits())
      found.push_back(fmt::format("Offload: {} fits with --ram {}.", quant,
                                  ceil_div(offloaded.host_bytes / 9 * 10, kGiB) + 1));
  }
  if (found.empty()) found.push_back(more_memory);
  return found;
}

std::vector<std::string> assumptions_of(const Architecture& architecture, const Setting& setting) {
  const Workload& workload = setting.workload;
  const Device& device = setting.device;
  std::vector<std::string> lines = {fmt::format("{} x {} tokens in {}, with the cache in {}.",
                                                workload.sequences, format_exact(workload.context_tokens),
                                                runtime_name(workload.runtime), workload.cache.name())};
  const std::string batch = format_exact(batch_tokens(workload, device));
  if (workload.runtime == Runtime::kLlamaCpp) {
    lines.push_back(fmt::format("Flash attention {}, micro-batches of {}, contexts padded to 256.",
                                workload.has_flash_attention ? "on" : "off", batch));
    if (device.kind == MemoryKind::kCard)
      lines.emplace_back("An embedding that the head does not share stays in host memory.");
    if (setting.ram_bytes > 0)
      lines.emplace_back(
          "The longest context is for the offload shown. A larger -c moves more off the card.");
    if (device.kind != MemoryKind::kSystem)
      lines.push_back(
          fmt::format("The reserve is an allowance, not measured: {}a quarter more buffer than on the CPU.",
                      device.kind == MemoryKind::kCard ? "512 MiB a card for the driver, and " : ""));
  } else if (workload.runtime == Runtime::kVllm) {
    lines.push_back(fmt::format("{:.0f}% of each card, blocks of 16 tokens, batches of {}{}.",
                                workload.utilization * 100, batch,
                                device.count > 1 ? ", tensor parallelism" : ""));
    lines.emplace_back(
        "The reserve is 512 MiB a card for the driver and 1 GiB for CUDA graphs. Not checked against vLLM "
        "itself.");
  } else {
    lines.push_back(fmt::format(
        "The cache grows in steps of 256, and prompts go in batches of {}. Not checked on a Mac.", batch));
  }
  if (workload.projector.bytes > 0)
    lines.emplace_back(
        "The projector is counted, with the buffer for llama.cpp's trial picture. --no-projector leaves it "
        "out.");
  if (std::string line = window_assumption(architecture, setting); !line.empty() && !architecture.is_encoder)
    lines.push_back(std::move(line));
  if (device.kind == MemoryKind::kUnified)
    lines.push_back(fmt::format("macOS lends the GPU {} of the {}.",
                                format_binary_bytes(device.usable_bytes()),
                                format_binary_bytes(device.memory_bytes)));
  if (device.bandwidth > 0 && workload.use == ModelUse::kGenerate)
    lines.push_back(fmt::format(
        "Tokens/s is an upper bound: {:.0f} GB/s{} over the bytes that a token reads.",
        device.bandwidth / 1e9,
        setting.ram_bytes > 0 ? fmt::format(" ({:.0f} from system memory)", kSystemBandwidth / 1e9) : ""));
  if (architecture.experts_used > 0 && architecture.experts > architecture.experts_used) {
    lines.push_back(fmt::format("Memory follows all {} experts; speed follows the {} that a token uses.",
                                architecture.experts, architecture.experts_used));
  }
  return lines;
}

std::string serve_command(const std::string& path, const FitOption& option, const Setting& setting) {
  const Workload& workload = setting.workload;
  if (workload.runtime == Runtime::kLlamaCpp) {
    const std::string& projector = workload.projector.path;
    return fmt::format("llama-server -m {}{}{} {}", shell_quote(path),
                       projector.empty() ? "" : " --mmproj " + shell_quote(projector),
                       server_flag(workload.use), llama_cpp_flags(option, setting));
  }
  if (workload.runtime == Runtime::kMlx) return "mlx_lm.server --model " + shell_quote(path);
  std::string command = fmt::format("vllm serve {} --max-model-len {} --gpu-memory-utilization {}",
                                    shell_quote(path), workload.context_tokens, workload.utilization);
  if (setting.device.count > 1) command += fmt::format(" --tensor-parallel-size {}", setting.device.count);
  return command + (workload.cache.name() == "fp8" ? " --kv-cache-dtype fp8" : "");
}

}  // namespace weigh
