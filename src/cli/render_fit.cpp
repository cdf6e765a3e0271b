#include "cli/render.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "core/units.h"

namespace weigh {
namespace {

constexpr std::size_t kBarColumns = 24;
constexpr std::size_t kLineColumn = 18;

std::string gib(std::uint64_t bytes) { return fmt::format("{:.2f}", static_cast<double>(bytes) / kGiB); }

Text verdict_text(const FitOption& option) {
  if (!option.verdict) return {};
  const Verdict verdict = *option.verdict;
  return {verdict_name(verdict), verdict == Verdict::kYes     ? Style::kGreen
                                 : verdict == Verdict::kTight ? Style::kOrange
                                                              : Style::kRed};
}

// Weights, cache and buffers on the device, against its line.
Text stacked_bar(const FitOption& option, std::uint64_t usable_bytes) {
  const auto column_of = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(usable_bytes) * kLineColumn;
  };
  const std::uint64_t buffers = option.overhead.buffer_bytes + option.overhead.reserve_bytes();
  const std::uint64_t cache =
      option.overhead.kv_bytes + option.overhead.state_bytes - option.host_cache_bytes;
  const double end = column_of(option.device_bytes());
  Text bar;
  for (std::size_t column = 0; column < kBarColumns; ++column) {
    const double middle = static_cast<double>(column) + 0.5;
    if (column == kLineColumn) bar.add("│");
    if (column + 1 == kBarColumns && end > kBarColumns)
      bar.add("›");
    else if (middle < column_of(option.device_bytes() - buffers - cache))
      bar.add("█", Style::kBlue);
    else if (middle < column_of(option.device_bytes() - buffers))
      bar.add("▒", Style::kOrange);
    else
      bar.add(middle < end ? "░" : " ", Style::kDim);
  }
  return bar;
}

void print_weights(const ModelFit& model, bool lists_all) {
  Table table(
      {"Quant", ">Bits", ">Weights", ">",
       std::ranges::any_of(model.options, [](const FitOption& option) { return option.verdict.has_value(); })
           ? "Fits"
           : ""});
  for (const FitOption& option : model.options) {
    const QuantWeights& weights = option.weights;
    if (!weights.is_common && !lists_all) continue;
    table.add_row({weights.quant, fmt::format("{:.3g}", weights.bits_per_weight()),
                   format_bytes(weights.bytes), format_binary_bytes(weights.bytes), verdict_text(option)});
  }
  table.print();
}

std::string last_cell(const FitOption& option) {
  if (option.max_requests > 0U) return format_exact(*option.max_requests);
  if (!option.offload) return "";
  return gib(option.host_bytes) +
         (option.offload->gpu_layers == option.weights.all_layers()
              ? fmt::format(" (experts of {} layers)", option.offload->cpu_expert_layers)
              : fmt::format(" (-ngl {})", option.offload->gpu_layers));
}

void print_options(const ModelFit& model, bool lists_all) {
  const Setting& setting = *model.setting;
  Table table({"Quant", ">Bits", ">Weights", ">GiB used", "█ weights ▒ cache ░ rest", "Fits", ">Max context",
               setting.device.bandwidth > 0 ? ">Tokens/s" : "",
               setting.workload.runtime == Runtime::kVllm ? ">Requests"
               : setting.ram_bytes > 0                    ? "GiB in RAM"
                                                          : ""});
  bool has_foreign = false;
  for (const FitOption& option : model.options) {
    const QuantWeights& weights = option.weights;
    if (!weights.is_common && !lists_all) continue;
    const bool is_foreign = !weights.is_written && !weights.is_stored;
    has_foreign |= is_foreign;
    table.add_row(
        {Text(weights.quant + (is_foreign                                                     ? "*"
                               : weights.is_stored && !model.options.back().weights.is_stored ? " (as is)"
                                                                                              : ""),
              weights.quant == model.recommended ? Style::kBold : Style::kPlain),
         fmt::format("{:.2f}", weights.bits_per_weight()), format_bytes(weights.bytes),
         gib(option.device_bytes()), stacked_bar(option, setting.usable_bytes()), verdict_text(option),
         option.max_context > 0U ? format_exact(*option.max_context) : "",
         option.fits() && option.speed_bound ? fmt::format("≤ {:.0f}", *option.speed_bound) : "",
         last_cell(option)});
  }
  table.print();
  const Overhead& overhead = model.options.back().overhead;
  print_line();
  print_line(fmt::format(
      "Beside the weights, in GiB: KV cache {}, {}{}buffers {}, more on a GPU {}, driver {}.",
      gib(overhead.kv_bytes), overhead.state_bytes > 0 ? "state " + gib(overhead.state_bytes) + ", " : "",
      overhead.projector_bytes > 0 ? "projector " + gib(overhead.projector_bytes) + ", " : "",
      gib(overhead.buffer_bytes), gib(overhead.gpu_buffer_bytes), gib(overhead.driver_bytes)));
  if (has_foreign)
    print_line({"* Sized for another tool; weigh cannot write it for this model.", Style::kDim});
}

void print_terms(const ModelFit& model) {
  const FitOption& option = *std::ranges::find(model.options, model.explained,
                                               [](const FitOption& row) { return row.weights.quant; });
  Table table({model.explained, "", ">Bytes"});
  for (const Term& term : model.terms) table.add_row({term.name, term.formula, format_exact(term.bytes)});
  table.add_row({"total", "", format_exact(option.total_bytes())});
  table.add_row({"in host memory", "", format_exact(option.host_bytes)});
  table.add_row({"on the device",
                 fmt::format("total - host, against {} usable", format_exact(model.setting->usable_bytes())),
                 format_exact(option.device_bytes())});
  print_line();
  table.print();
}

void print_model(const ModelFit& model, const FitRequest& request) {
  const std::string size = format_count(model.parameters) + " parameters";
  Text title(model.source.empty()
                 ? size
                 : fmt::format("{} ({}{})", model.source, size, model.is_estimate ? ", estimate" : ""),
             Style::kBold);
  if (model.setting) {
    const Device& device = model.setting->device;
    title.add(fmt::format(" on {}{} ({} GiB usable)",
                          device.count > 1 ? fmt::format("{} x ", device.count) : "", device.name,
                          gib(model.setting->usable_bytes())));
  }
  print_line(title);
  if (!model.revision.empty()) print_line("Revision " + model.revision);
  print_line();
  (model.weights_only ? print_weights : print_options)(model, request.lists_all);
  for (const std::string& line : model.assumptions) print_line({line, Style::kDim});
  if (request.explains && !model.terms.empty()) print_terms(model);
  if (!model.nothing_fits() && model.reason.empty() && model.remedies.empty()) return;
  print_line();
  if (model.nothing_fits()) print_line({"Nothing fits.", Style::kBold});
  if (!model.reason.empty())
    print_line(Text("Recommended: " + model.recommended, Style::kBold).add(", " + model.reason + "."));
  for (const std::string& command : model.commands) print_line("  " + command);
  if (!model.remedies.empty() && !model.nothing_fits()) print_line("For four bits or more:");
  for (const std::string& remedy : model.remedies) print_line("  " + remedy);
}

}  // namespace

void render(const FitReport& report) {
  for (const ModelFit& model : report.models) {
    print_model(model, report.request);
    if (report.models.size() > 1) print_line();
  }
  if (report.models.size() == 1) return;
  const ModelFit* largest = report.largest ? &report.models[*report.largest] : nullptr;
  print_line({largest == nullptr
                  ? "None of these fits in 4 to 8 bits."
                  : fmt::format("The largest that fits in 4 to 8 bits: {}, up to {}.", largest->source,
                                largest->best_from_4_to_8_bits()->weights.quant),
              Style::kBold});
}

void render(const GpusReport& report) {
  Table table({"Device", ">GiB", ">Usable", ">GB/s", "FP8"});
  for (const Device& device : report.devices) {
    table.add_row({device.name, gib(device.memory_bytes), gib(device.usable_bytes()),
                   fmt::format("{:.0f}", device.bandwidth / 1e9), device.has_fp8 ? "yes" : ""});
  }
  table.print();
}

}  // namespace weigh
