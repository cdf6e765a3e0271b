#include <fmt/core.h>

#include "cli/render.h"
#include "cli/table.h"
#include "core/units.h"

namespace weigh {
namespace {

std::string gib(std::uint64_t bytes) { return fmt::format("{:.2f}", static_cast<double>(bytes) / kGiB); }

Text verdict_text(const FitOption& option) {
  if (!option.verdict) return {};
  const Verdict verdict = *option.verdict;
  return {verdict_name(verdict), verdict == Verdict::kYes     ? Style::kGreen
                                 : verdict == Verdict::kTight ? Style::kOrange
                                                              : Style::kRed};
}

void print_envelope(const FitReport& report) {
  Table table({"Quant", ">Bits", ">Weights", ">", report.device ? "Fits" : ""});
  for (const FitOption& option : report.options) {
    table.add_row({option.quant, fmt::format("{:g}", option.bits_per_weight),
                   format_bytes(option.weights_bytes), format_binary_bytes(option.weights_bytes),
                   verdict_text(option)});
  }
  table.print();
  print_line();
  print_line("Weights only: the cache and buffers come on top. Name a model to count them too.");
}

void print_options(const FitReport& report) {
  Table table({"Quant", ">Bits", ">Weights", ">KV cache", ">Buffers", ">Reserve", ">Total GiB",
               report.device ? "Fits" : "", report.device ? ">Longest context" : ""});
  for (const FitOption& option : report.options) {
    table.add_row({option.quant, fmt::format("{:.2f}", option.bits_per_weight), gib(option.weights_bytes),
                   gib(option.kv_bytes), gib(option.buffer_bytes), gib(option.reserve_bytes),
                   gib(option.total_bytes()), verdict_text(option),
                   option.max_context.value_or(0) > 0 ? format_exact(*option.max_context) : ""});
  }
  table.print();
  print_line();
  print_line(fmt::format("For llama.cpp with flash attention and an f16 cache: {} of {} tokens.",
                         counted(report.workload.sequences, "sequence"),
                         format_exact(report.workload.context_tokens)));
}

}  // namespace

void render(const FitReport& report) {
  const std::string size = format_count(report.parameters) + " parameters";
  Text title(report.weights_only ? size : fmt::format("{} ({})", report.source, size), Style::kBold);
  if (report.device)
    title.add(fmt::format(" on {} ({} GiB)", report.device->name, gib(report.device->memory_bytes)));
  print_line(title);
  if (!report.revision.empty()) print_line("Revision " + report.revision);
  print_line();
  (report.weights_only ? print_envelope : print_options)(report);
  if (!report.device) {
    print_line("Add --gpu NAME or --vram SIZE for a verdict.");
  } else if (report.nothing_fits()) {
    print_line({"Nothing fits. Try a shorter context, a larger card or a smaller model.", Style::kBold});
  } else if (!report.weights_only) {
    print_line({"Recommended: " + report.recommended, Style::kBold});
  }
}

}  // namespace weigh
