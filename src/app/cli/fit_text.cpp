#include "app/cli/fit_text.h"

#include <algorithm>
#include <cmath>

#include "app/cli/terminal.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {
namespace {

void print_ready_made(const ReadyMade& made, const Setting& asked) {
  const QuantWeights& weights = made.choice.option.weights;
  const std::string size = gib(weights.bytes);
  const std::string changes = join(changes_of(made.choice, asked), ", ");
  print_line();
  // One that the Hub was not asked about has the size of weigh's own.
  print_paragraph(weights.is_stored
                      ? fmt::format("Ready-made: {} has {}, {} GiB{} ({} downloads).", made.repository,
                                    weights.quant, size, changes.empty() ? "" : ", " + changes,
                                    format_count(made.downloads))
                      : fmt::format("Ready-made: {} has {}, about {}.", made.repository, weights.quant,
                                    format_binary_bytes(made.choice.bytes_with_projector())));
  print_commands(made.commands);
}

}  // namespace

std::string gib(std::uint64_t bytes) { return fmt::format("{:.2f}", static_cast<double>(bytes) / kGiB); }

std::string loss_text(double loss) {
  return loss < 0.0001 ? "0" : fmt::format("{:.{}g}", loss, loss < 0.01 ? 1 : 2);
}

std::string context_text(const FitOption& option) {
  return option.max_context > 0U ? format_exact(*option.max_context) : "";
}

std::string rate_text(double seconds, std::uint64_t tokens) {
  if (!(seconds > 0)) return {};
  const double rate = static_cast<double>(tokens) / seconds;
  if (rate < 9.95) return fmt::format("{:.1f}", rate);
  const double unit = std::pow(10, std::max(std::floor(std::log10(rate)) - 1, 0.0));
  return format_exact(static_cast<std::uint64_t>(std::round(rate / unit) * unit));
}

std::string seconds_text(double seconds) {
  return seconds < 9.95 ? fmt::format("{:.{}f} s", seconds, seconds < 0.995 ? 2 : 1)
                        : format_duration(seconds);
}

std::string speed_text(const FitOption& option) {
  if (!option.fits() || !option.speed || option.speed->step_seconds == 0) return {};
  return rate_text(option.speed->step_seconds) + " → " + rate_text(option.speed->full_step_seconds);
}

std::string prompt_text(const FitOption& option) {
  return option.fits() && option.speed ? rate_text(option.speed->prompt_seconds) : "";
}

std::string speed_note(const Speed& speed, const Setting& setting) {
  const std::string basis = speed.is_corrected ? "estimates, corrected by runs on this machine"
                            : setting.backend == Backend::kCpu ? "rough estimates, which --measure corrects"
                                                               : "estimates";
  return fmt::format(
      " Tokens/s {}goes from an empty context to a {} one, and Prompt is the tokens read in a second. Both "
      "are {}.",
      speed.sequences > 1 ? "is each sequence's, and " : "",
      setting.workload.typical_tokens > 0 ? "typical" : "full", basis);
}

std::vector<std::string> changes_of(const Choice& choice, const Setting& asked) {
  const Workload& workload = choice.setting.workload;
  std::vector<std::string> changes;
  if (choice.option.offload)
    changes.push_back(fmt::format("+{} GiB RAM", ceil_div(choice.option.host_bytes, kGiB)));
  if (workload.cache.name() != asked.workload.cache.name())
    changes.push_back(workload.cache.name() + " cache");
  if (workload.context_tokens < asked.workload.context_tokens && workload.launcher == Launcher::kOllama)
    changes.push_back(fmt::format("-c {}", workload.context_tokens));
  if (workload.runtime != asked.workload.runtime) changes.emplace_back(runtime_name(workload.runtime));
  if (choice.crowds_desktop()) {
    changes.emplace_back("no room for a desktop");
  } else if (choice.option.verdict == Verdict::kTight && changes.empty()) {
    changes.emplace_back("tight");
  }
  return changes;
}

std::string cards_text(const Device& device) {
  return device.count > 1 && !contains(device.name, " + ") ? fmt::format("{} x {}", device.count, device.name)
                                                           : device.name;
}

std::string machine_text(const Setting& setting) {
  return fmt::format("{} ({} GiB usable{})", cards_text(setting.device), gib(setting.usable_bytes()),
                     setting.ram_bytes > 0 ? fmt::format(", and {} GiB of RAM", gib(setting.ram_bytes)) : "");
}

std::string work_text(const Workload& workload) {
  return fmt::format(
      "{}{} tokens{} in {}", workload.sequences > 1 ? fmt::format("{} x ", workload.sequences) : "",
      format_exact(workload.usual_tokens()),
      workload.typical_tokens > 0 ? fmt::format(" (at most {})", format_exact(workload.context_tokens)) : "",
      runtime_name(workload.runtime, workload.launcher));
}

void print_commands(const std::vector<std::string>& commands) {
  for (const std::string& command : commands) print_line("  " + command);
}

void print_ways(const ModelFit& model, const Setting& asked) {
  for (const ReadyMade& made : model.ready_made) print_ready_made(made, asked);
  if (model.ready_made.empty() && model.usual_quant) print_ready_made(*model.usual_quant, asked);
  bool has_cheaper = !model.ready_made.empty() || model.usual_quant;
  if (!model.ollama_name.empty()) {
    if (!has_cheaper) print_line();
    print_paragraph(fmt::format("{} Ollama's own quant and settings:", has_cheaper ? "Or with" : "With"));
    print_commands({"ollama run " + model.ollama_name});
    has_cheaper = true;
  }
  if (model.commands.empty()) return;
  print_line();
  const std::string download = format_binary_bytes(model.download_bytes);
  if (has_cheaper || model.download_bytes > 0)
    print_line(has_cheaper ? fmt::format("Or make your own, which downloads {}:", download)
                           : fmt::format("This downloads {}:", download));
  print_commands(model.commands);
  for (const std::string& line : model.requirements) print_paragraph(line);
  if (contains(model.commands.back(), "llama-server "))
    print_paragraph("With llama.cpp's own installer, write `llama serve` for `llama-server`.", Style::kDim);
}

}  // namespace weigh
