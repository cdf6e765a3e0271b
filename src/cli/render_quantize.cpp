#include <fmt/core.h>

#include <map>

#include "cli/render.h"
#include "cli/table.h"
#include "core/text.h"
#include "core/units.h"

namespace weigh {

void render(const QuantizeReport& report) {
  print_line(Text(report.source, Style::kBold).add(report.revision.empty() ? "" : " at " + report.revision));
  std::map<std::string_view, std::vector<std::string_view>> dropped;
  for (const DroppedTensor& tensor : report.dropped) dropped[tensor.reason].push_back(tensor.name);
  for (const auto& [reason, names] : dropped) {
    print_line(fmt::format("Dropped {}{}: {}", names.front(),
                           names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "", reason));
  }
  for (const QuantizeOutput& output : report.outputs) {
    Table table({"Type", ">Tensors", ">Bytes"});
    for (const NamedTally& type : output.types) {
      table.add_row({type.name, format_exact(type.tally.tensors), format_bytes(type.tally.bytes)});
    }
    print_line();
    table.print();
    print_line();
    print_line(Text("Wrote ")
                   .add(output.path, Style::kBold)
                   .add(fmt::format(": {}, {:.2f} bits per weight, in {}", format_bytes(output.bytes),
                                    output.bits_per_weight, format_duration(report.seconds))));
    print_line("Run it: llama-cli -m " + shell_quote(output.path));
  }
}

}  // namespace weigh
