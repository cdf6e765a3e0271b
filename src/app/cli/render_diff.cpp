#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "app/cli/render.h"
#include "app/cli/table.h"
#include "base/core/units.h"

namespace weigh {
namespace {

constexpr std::size_t kShownRows = 20;

using Rows = std::vector<std::vector<Text>>;

void print_section(const std::vector<std::string>& titles, Rows rows, bool lists_all) {
  if (rows.empty()) return;
  const std::size_t shown = lists_all ? rows.size() : std::min(rows.size(), kShownRows);
  Table table(titles);
  for (std::size_t i = 0; i < shown; ++i) table.add_row(std::move(rows[i]));
  print_line();
  table.print();
  if (shown < rows.size())
    print_line(
        Text(fmt::format("and {} more, which --all lists", format_exact(rows.size() - shown)), Style::kDim));
}

void print_sides(const DiffReport& report) {
  Table table({"", "Source", "Format", ">Parameters", ">Bytes"});
  for (const auto& [letter, side] : {std::pair("A", report.a), std::pair("B", report.b)}) {
    table.add_row({letter,
                   Text(side.source, Style::kBold).add(side.revision.empty() ? "" : " at " + side.revision),
                   format_name(side.format), format_exact(side.parameters), format_bytes(side.bytes)});
  }
  table.print();
}

Text describe(const std::optional<TensorSide>& side) {
  return side ? Text(fmt::format("{} {}", side->type, format_shape(side->shape)))
              : Text("absent", Style::kDim);
}

// A quant changes every tensor's type, so those changes are summed.
void print_tensors(const DiffReport& report) {
  struct Sum {
    std::uint64_t tensors = 0;
    std::uint64_t bytes_a = 0;
    std::uint64_t bytes_b = 0;
  };
  std::map<std::pair<std::string, std::string>, Sum> retyped;
  Rows listed;
  for (const TensorDiff& tensor : report.tensors) {
    const bool is_reshaped = !tensor.a || !tensor.b || tensor.a->shape != tensor.b->shape;
    if (!is_reshaped && tensor.a->type == tensor.b->type && tensor.a->bytes == tensor.b->bytes) continue;
    if (is_reshaped || report.request.lists_all)
      listed.push_back({tensor.name, describe(tensor.a), describe(tensor.b)});
    if (is_reshaped) continue;
    Sum& sum = retyped[{tensor.a->type, tensor.b->type}];
    sum = {sum.tensors + 1, sum.bytes_a + tensor.a->bytes, sum.bytes_b + tensor.b->bytes};
  }
  Rows sums;
  for (const auto& [types, sum] : retyped) {
    sums.push_back({types.first, types.second, format_exact(sum.tensors), format_bytes(sum.bytes_a),
                    format_bytes(sum.bytes_b)});
  }
  print_section({"Tensor", "A", "B"}, std::move(listed), report.request.lists_all);
  print_section({"Type in A", "Type in B", ">Tensors", ">Bytes in A", ">Bytes in B"}, std::move(sums),
                /*lists_all=*/true);
}

void print_errors(const DiffReport& report) {
  std::vector<std::pair<const TensorDiff*, ValueError>> changed;
  Rows undecoded;
  for (const TensorDiff& tensor : report.tensors) {
    if (tensor.error && tensor.error->changed > 0) changed.emplace_back(&tensor, *tensor.error);
    if (!tensor.not_compared.empty()) undecoded.push_back({tensor.name, tensor.not_compared});
  }
  std::ranges::stable_sort(changed, std::greater(), [](const auto& entry) { return entry.second.relative; });
  Rows rows;
  for (const auto& [tensor, error] : changed) {
    rows.push_back({tensor->name, fmt::format("{:#.3g}%", 100 * error.relative),
                    fmt::format("{:.2e}", error.rms), fmt::format("{:.2e}", error.max_abs),
                    format_exact(error.changed)});
  }
  print_section({"Values, worst first", ">Relative", ">RMS", ">Largest", ">Changed"}, std::move(rows),
                report.request.lists_all);
  print_section({"Not compared", "Why"}, std::move(undecoded), report.request.lists_all);
}

void print_settings(const std::string& title, const std::vector<SettingDiff>& settings, bool lists_all) {
  constexpr std::size_t kWidestBeside = 40;
  const auto cell = [](const std::optional<std::string>& text) {
    return text ? Text(*text) : Text("absent", Style::kDim);
  };
  Rows rows;
  for (const SettingDiff& setting : settings) {
    if (cell(setting.a).width() <= kWidestBeside) {
      rows.push_back({setting.key, cell(setting.a).add(" -> ", Style::kDim).add_text(cell(setting.b))});
    } else {
      rows.push_back({setting.key, cell(setting.a)});
      rows.push_back({"", Text("-> ", Style::kDim).add_text(cell(setting.b))});
    }
  }
  print_section({title, "A -> B"}, std::move(rows), lists_all);
}

}  // namespace

void render(const DiffReport& report) {
  print_sides(report);
  print_tensors(report);
  print_errors(report);
  Rows unmatched;
  for (const UnmatchedTensor& tensor : report.unmatched) unmatched.push_back({tensor.name, tensor.reason});
  print_section({"Left out of the GGUF", "Why"}, std::move(unmatched), report.request.lists_all);
  print_settings("Metadata", report.metadata, report.request.lists_all);
  print_settings("Tokenizer", report.tokenizer, /*lists_all=*/true);
  print_settings("Chat template", report.chat_templates, /*lists_all=*/true);
  const auto differing = static_cast<std::uint64_t>(std::ranges::count_if(
      report.tensors, [](const TensorDiff& tensor) { return !tensor.changes().empty(); }));
  print_line();
  print_line(Text(report.differs() ? "They differ" : "No difference found", Style::kBold)
                 .add(fmt::format(": {} of {} changed.", format_exact(differing),
                                  counted(report.tensors.size(), "tensor")))
                 .add(report.request.with_data ? "" : " Values are compared only with --data."));
}

}  // namespace weigh
