#include <algorithm>
#include <cmath>
#include <utility>

#include "app/cli/render.h"
#include "app/cli/table.h"
#include "app/cli/terminal.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "plan/fit/typical_loss.h"

namespace weigh {
namespace {

constexpr std::size_t kBarColumns = 24;
constexpr std::size_t kLineColumn = 18;
constexpr const char* kSpeedNote = " Tokens/s is an upper bound, from an empty context to a full one.";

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
  const bool is_judged =
      std::ranges::any_of(model.options, [](const FitOption& option) { return option.verdict.has_value(); });
  // Without a device, it is the size of a file that matters.
  Table table({"Quant", ">Bits", model.setting ? ">Weights, GiB" : ">Weights", is_judged ? "Fits" : ""});
  for (const FitOption& option : model.options) {
    const QuantWeights& weights = option.weights;
    if (!weights.is_common && !lists_all) continue;
    table.add_row({weights.quant, fmt::format("{:.3g}", weights.bits_per_weight()),
                   model.setting ? gib(weights.bytes) : format_bytes(weights.bytes), verdict_text(option)});
  }
  table.print();
}

// From the start of a sequence to its end.
std::string speed_text(const FitOption& option) {
  if (!option.fits() || !option.speed_bound || !option.full_speed_bound) return {};
  return fmt::format("{:.{}f} → {:.{}f}", *option.speed_bound, *option.speed_bound < 10 ? 1 : 0,
                     *option.full_speed_bound, *option.speed_bound < 10 ? 1 : 0);
}

std::string loss_text(double loss) {
  return loss < 0.0001 ? "0" : fmt::format("{:.{}g}", loss, loss < 0.01 ? 1 : 2);
}

std::string context_text(const FitOption& option) {
  return option.max_context > 0U ? format_exact(*option.max_context) : "";
}

std::string last_cell(const FitOption& option) {
  return option.max_requests > 0U ? format_exact(*option.max_requests)
         : option.offload         ? gib(option.host_bytes)
                                  : "";
}

void print_options(const ModelFit& model, const Setting& setting, bool lists_all) {
  const auto has = [&](const auto& cell) {
    return std::ranges::any_of(model.options, [&](const FitOption& option) { return !cell(option).empty(); });
  };
  Table table({"Quant", "?>Bits", ">Weights", ">Total", "~█ weights ▒ cache ░ rest", "Fits", ">Max context",
               has(speed_text) ? ">Tokens/s" : "",
               !has(last_cell)                              ? ""
               : setting.workload.runtime == Runtime::kVllm ? ">Requests"
                                                            : ">In RAM",
               "?>Typical loss"});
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
         fmt::format("{:.2f}", weights.bits_per_weight()), gib(weights.bytes), gib(option.device_bytes()),
         stacked_bar(option, setting.usable_bytes()), verdict_text(option), context_text(option),
         speed_text(option), last_cell(option), loss_text(typical_loss(weights))});
  }
  table.print();
  const Overhead& overhead = model.options.back().overhead;
  print_paragraph(
      fmt::format("In GiB. The total has {} for the {} cache, {}{}and {} for buffers and the driver.{}{}",
                  gib(overhead.kv_bytes), setting.workload.cache.name(),
                  overhead.state_bytes > 0 ? gib(overhead.state_bytes) + " for state, " : "",
                  overhead.projector_bytes > 0 ? gib(overhead.projector_bytes) + " for the projector, " : "",
                  gib(overhead.buffer_bytes + overhead.reserve_bytes()), has(speed_text) ? kSpeedNote : "",
                  has_foreign ? " * Sized for another tool; weigh cannot write it for this model." : ""),
      Style::kDim);
}

// How it differs from a plain run on the device, or else nothing.
std::string manner_of(const Choice& choice, const Setting& asked) {
  const Workload& workload = choice.setting.workload;
  std::vector<std::string> changes;
  if (choice.option.offload)
    changes.push_back(
        fmt::format("+{:.0f} GiB RAM", std::ceil(static_cast<double>(choice.option.host_bytes) / kGiB)));
  if (workload.cache.name() != asked.workload.cache.name())
    changes.push_back(workload.cache.name() + " cache");
  if (workload.context_tokens < asked.workload.context_tokens && workload.launcher == Launcher::kOllama)
    changes.push_back(fmt::format("-c {}", workload.context_tokens));
  if (workload.runtime != asked.workload.runtime) changes.emplace_back(runtime_name(workload.runtime));
  if (choice.option.verdict == Verdict::kTight && changes.empty()) changes.emplace_back("tight");
  return join(changes, ", ");
}

std::string figures_of(const Choice& choice, const Setting& asked) {
  const std::string manner = manner_of(choice, asked);
  const std::string speed = speed_text(choice.option);
  return fmt::format("{} GiB{}, {}{}", gib(choice.option.device_bytes()),
                     manner.empty() ? "" : " (" + manner + ")", speed.empty() ? "" : speed + " tokens/s, ",
                     "typical loss " + loss_text(choice.typical_loss));
}

void print_commands(const std::vector<std::string>& commands) {
  for (const std::string& command : commands) print_line("  " + command);
}

void print_answer(const ModelFit& model, const Setting& asked) {
  if (model.nothing_fits()) print_line({"Nothing fits.", Style::kBold});
  if (model.choice) {
    print_paragraph(fmt::format("Recommended: {}, {}.", model.recommended, model.reason), Style::kBold);
    print_paragraph(fmt::format("It takes {}.", figures_of(*model.choice, asked)));
    if (model.choice->setting.ram_bytes > asked.ram_bytes)
      print_paragraph(
          fmt::format("That assumes {} of system memory, which the table leaves out. --ram gives yours.",
                      format_binary_bytes(model.choice->setting.ram_bytes)));
  }
  if (model.runner_up)
    print_paragraph(fmt::format("Runner-up: {}, at {}.", model.runner_up->option.weights.quant,
                                figures_of(*model.runner_up, asked)));
  for (const ReadyMade& made : model.ready_made) {
    const std::string manner = manner_of(made.choice, asked);
    print_line();
    print_paragraph(fmt::format("Ready-made: {} has {}, {} GiB{} ({} downloads).", made.repository,
                                made.choice.option.weights.quant, gib(made.choice.option.weights.bytes),
                                manner.empty() ? "" : ", " + manner, format_count(made.downloads)));
    print_commands(made.commands);
  }
  if (!model.commands.empty()) print_line();
  if (!model.ready_made.empty() && !model.commands.empty()) print_line("Or make your own:");
  print_commands(model.commands);
  for (const std::string& line : model.requirements) print_paragraph(line);
  if (model.choice && model.choice->option.weights.bits_per_weight() >= 4) return;
  if (!model.remedies.empty() && !model.nothing_fits()) print_line("For four bits or more:");
  print_commands(model.remedies);
}

std::string machine_text(const Setting& setting) {
  const Device& device = setting.device;
  return fmt::format(
      "{}{} ({} GiB usable{})",
      device.count > 1 && !contains(device.name, " + ") ? fmt::format("{} x ", device.count) : "",
      device.name, gib(setting.usable_bytes()),
      setting.ram_bytes > 0 ? fmt::format(", and {} GiB of RAM", gib(setting.ram_bytes)) : "");
}

std::string work_text(const Workload& workload) {
  return fmt::format(
      "{}{} tokens in {}", workload.sequences > 1 ? fmt::format("{} x ", workload.sequences) : "",
      format_exact(workload.context_tokens), runtime_name(workload.runtime, workload.launcher));
}

void print_terms(const ModelFit& model, const Setting& setting) {
  const FitOption& option = *std::ranges::find(model.options, model.explained,
                                               [](const FitOption& row) { return row.weights.quant; });
  Table table({model.explained, ">Bytes", ""});
  for (const Term& term : model.terms) table.add_row({term.name, format_exact(term.bytes), term.formula});
  table.add_row({"total", format_exact(option.total_bytes())});
  table.add_row({"in host memory", format_exact(option.host_bytes)});
  table.add_row({"on the device", format_exact(option.device_bytes()),
                 fmt::format("against {} usable", format_exact(setting.usable_bytes()))});
  print_line();
  table.print();
}

void print_model(const ModelFit& model, const FitRequest& request) {
  const std::string size = format_count(model.parameters) + " parameters";
  const Setting setting = model.setting.value_or(Setting());
  print_paragraph(
      fmt::format("{}{}{}{}",
                  model.source.empty()
                      ? size
                      : fmt::format("{} ({}{})", model.source, size, model.is_estimate ? ", estimate" : ""),
                  model.setting ? " on " + machine_text(setting) : "", model.weights_only ? "" : ", for ",
                  model.weights_only ? "" : work_text(setting.workload)));
  print_line();
  if (model.choice || model.nothing_fits() || !model.remedies.empty()) {
    print_answer(model, setting);
    print_line();
  }
  if (model.weights_only) {
    print_weights(model, request.lists_all);
  } else {
    print_options(model, setting, request.lists_all);
  }
  if (request.explains && !model.terms.empty()) print_terms(model, setting);
  if (!request.explains && !model.weights_only) return;
  if (!model.assumptions.empty()) print_line();
  if (!model.revision.empty()) print_line({"Revision " + model.revision, Style::kDim});
  for (const std::string& line : model.assumptions) print_paragraph(line, Style::kDim);
}

void print_profiles(const FitReport& report) {
  const ModelFit& first = report.models.front();
  Setting setting = first.setting.value_or(Setting());
  for (const ModelFit& model : report.models)
    setting.workload.context_tokens =
        std::max(setting.workload.context_tokens, model.setting.value_or(Setting()).workload.context_tokens);
  print_paragraph(fmt::format("What runs on {}, for {}", machine_text(setting), work_text(setting.workload)),
                  Style::kBold);
  print_line();
  if (!first.choice) return print_line("No built-in model fits.");
  Table table({"Model", "?>Size", "Quant", ">GiB", ">Max context",
               setting.device.bandwidth > 0 ? ">Tokens/s" : "", "~>Typical loss", ""});
  std::vector<std::string> too_large;
  bool were_good = true;
  for (const ModelFit& model : report.models) {
    if (!model.choice) {
      too_large.insert(too_large.begin(), model.source);
      continue;
    }
    const FitOption& option = model.choice->option;
    if (std::exchange(were_good, model.choice->fits_well()) && !were_good && &model != &first)
      table.add_row({});
    const std::string manner = manner_of(*model.choice, model.setting.value_or(setting));
    table.add_row({model.source, format_count(model.parameters), model.recommended,
                   gib(option.device_bytes()), context_text(option), speed_text(option),
                   loss_text(model.choice->typical_loss),
                   option.offload ? manner.substr(0, manner.find(',')) : manner});
  }
  table.print();
  print_line();
  if (!too_large.empty())
    print_paragraph(fmt::format("Too large: {}.{}", join(too_large, ", "),
                                setting.device.kind == MemoryKind::kCard && setting.ram_bytes == 0 &&
                                        setting.workload.runtime == Runtime::kLlamaCpp
                                    ? " Add --ram 64, or what you have, to count system memory."
                                    : ""));
  print_paragraph(
      fmt::format("Those that fit well come first.{} Name a model for its other quants, and for those on the "
                  "Hub. To run {}:",
                  setting.device.bandwidth > 0 ? kSpeedNote : "", first.source));
  print_commands(first.commands);
  for (const std::string& line : report.request.explains ? first.assumptions : first.requirements)
    print_paragraph(line, Style::kDim);
}

}  // namespace

void render(const FitReport& report) {
  if (report.request.lists_profiles()) return print_profiles(report);
  if (report.models.size() > 1) {
    const ModelFit* largest = report.largest ? &report.models[*report.largest] : nullptr;
    print_paragraph(largest == nullptr
                        ? "None of these fits in 4 to 8 bits."
                        : fmt::format("The largest that fits in 4 to 8 bits: {}, up to {}.", largest->source,
                                      largest->best_from_4_to_8_bits()->weights.quant),
                    Style::kBold);
  }
  for (const ModelFit& model : report.models) {
    if (report.models.size() > 1) print_line();
    print_model(model, report.request);
  }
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
