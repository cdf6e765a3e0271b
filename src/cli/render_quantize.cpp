#include <fmt/core.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cli/render.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "core/dtype.h"
#include "core/sizes.h"
#include "core/text.h"
#include "core/units.h"
#include "formats/checkpoint.h"
#include "model/census.h"
#include "recipe/layout.h"
#include "report/quantize.h"

namespace weigh {
namespace {

void print_dropped(const std::vector<DroppedTensor>& tensors) {
  std::map<std::string_view, std::vector<std::string_view>> by_reason;
  for (const DroppedTensor& tensor : tensors) by_reason[tensor.reason].push_back(tensor.name);
  for (const auto& [reason, names] : by_reason) {
    const std::string others =
        names.size() > 1 ? fmt::format(" and {} more", format_exact(names.size() - 1)) : "";
    print_line(fmt::format("Dropped {}{}: {}", names.front(), others, reason));
  }
}

void print_recipe(const QuantizeOutput& output) {
  Table table({"Tensor", "Shape", "Type", ">Bytes"});
  for (const QuantizeFile& file : output.files) {
    for (const StoredTensor& tensor : file.tensors) {
      table.add_row(
          {tensor.name, format_shape(tensor.shape), dtype_name(tensor.type), format_exact(tensor.bytes)});
    }
  }
  print_line();
  table.print();
}

void print_output(const QuantizeOutput& output, bool dry_run) {
  if (dry_run) print_recipe(output);
  Table table({output.target, ">Tensors", ">Bytes"});
  for (const NamedTally& type : tally_types(output.files)) {
    table.add_row({type.name, format_exact(type.tally.tensors), format_bytes(type.tally.bytes)});
  }
  print_line();
  table.print();
  std::uint64_t bytes = 0;
  for (const QuantizeFile& file : output.files) bytes += file.bytes;
  print_line(Text(dry_run ? "Would write " : "Wrote ")
                 .add(output.path(), Style::kBold)
                 .add(output.files.size() > 1 && output.folder.empty()
                          ? " and " + counted(output.files.size() - 1, "more file")
                          : "")
                 .add(fmt::format(": {} ({} bytes), {:.2f} bits per weight", format_bytes(bytes),
                                  format_exact(bytes), output.bits_per_weight)));
  if (output.projector)
    print_line(Text(dry_run ? "Its projector would be " : "Its projector is ")
                   .add(output.projector->path, Style::kBold)
                   .add(": " + format_bytes(output.projector->bytes)));
}

// Ollama's names take only these characters.
std::string ollama_name(const std::string& modelfile) {
  std::string name = to_lower(std::filesystem::path(modelfile).stem().string());
  std::erase_if(name, [](char c) { return !contains("abcdefghijklmnopqrstuvwxyz0123456789._-", {&c, 1}); });
  name.erase(0, name.find_first_not_of(".-"));
  return name.empty() ? "model" : name;
}

std::string run_command(const QuantizeOutput& output) {
  const std::string path = shell_quote(output.path());
  if (!output.folder.empty())
    return (output.target.starts_with("mlx") ? "mlx_lm.chat --model " : "vllm serve ") + path;
  if (output.use != ModelUse::kGenerate)
    return fmt::format("llama-server -m {}{}", path, server_flag(output.use));
  return "llama-cli -m " + path +
         (output.projector ? " --mmproj " + shell_quote(output.projector->path) : "");
}

}  // namespace

void render(const QuantizeReport& report) {
  print_line(Text(report.source, Style::kBold).add(report.revision.empty() ? "" : " at " + report.revision));
  print_dropped(report.dropped);
  for (const QuantizeOutput& output : report.outputs) print_output(output, report.dry_run);
  if (report.dry_run) return;
  print_line();
  const std::string resumed =
      report.resumed_share > 0 ? fmt::format(", resuming at {:.0f}%", report.resumed_share * 100) : "";
  if (report.part && report.part->count > 1) {
    print_line(fmt::format("Part {} of {} is done in {}{}. The model is whole when every part is.",
                           report.part->number, report.part->count, format_duration(report.seconds),
                           resumed));
    return;
  }
  print_line(fmt::format("Done in {}{}. Run it:", format_duration(report.seconds), resumed));
  for (const QuantizeOutput& output : report.outputs) {
    if (!output.modelfile.empty()) {
      print_line(fmt::format("  ollama create {0} -f {1} && ollama run {0}", ollama_name(output.modelfile),
                             shell_quote(output.modelfile)));
    }
    print_line("  " + run_command(output));
  }
}

}  // namespace weigh
