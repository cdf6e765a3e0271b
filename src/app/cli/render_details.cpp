#include "app/cli/render_details.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "app/cli/table.h"
#include "base/core/text.h"
#include "base/core/units.h"

namespace weigh {
namespace {

// "0-2, 4-6, ... 88-90"
std::string describe_indices(const std::vector<std::int32_t>& indices) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(indices[first])
                                 : fmt::format("{}-{}", indices[first], indices[last]));
  }
  if (runs.size() <= 8) return join(runs, ", ");
  return fmt::format("{}, {}, {}, ... {}", runs[0], runs[1], runs[2], runs.back());
}

struct LayerKind {
  const LayerCensus* first = nullptr;
  std::vector<std::int32_t> indices;
};

std::vector<LayerKind> fold(const std::vector<LayerCensus>& layers) {
  std::vector<LayerKind> kinds;
  for (const LayerCensus& layer : layers) {
    auto same = std::ranges::find_if(kinds, [&](const LayerKind& kind) {
      return std::tie(kind.first->total, kind.first->mixer, kind.first->stack, kind.first->groups) ==
             std::tie(layer.total, layer.mixer, layer.stack, layer.groups);
    });
    if (same == kinds.end()) same = kinds.insert(same, {&layer});
    same->indices.push_back(layer.index);
  }
  return kinds;
}

std::string shortened(std::string_view text) {
  constexpr std::size_t kMostBytes = 80;
  if (text.size() <= kMostBytes) return std::string(text);
  std::size_t cut = kMostBytes;
  while (cut > 0 && (text[cut] & 0xc0) == 0x80) --cut;
  return fmt::format("{}... ({} bytes)", text.substr(0, cut), format_exact(text.size()));
}

std::string describe(const MetadataValue& value) {
  constexpr std::uint64_t kMostItems = 6;
  const std::vector<std::string_view> strings = value.strings();
  std::vector<std::string> items;
  for (std::uint64_t i = 0; i < std::min(value.count, kMostItems); ++i) {
    if (value.type == ValueType::kString) {
      items.push_back(shortened(strings[i]));
    } else if (value.type == ValueType::kBool) {
      items.emplace_back(value.count_at(i) != 0 ? "true" : "false");
    } else {
      items.push_back(value.count_at(i) ? std::to_string(*value.count_at(i))
                                        : fmt::format("{:.7g}", *value.real_at(i)));
    }
  }
  if (!value.is_array) return items.front();
  return fmt::format("[{}{}]", join(items, ", "),
                     value.count > kMostItems ? ", ... " + counted(value.count, "item") : "");
}

void add_config_rows(Table& table, const std::string& prefix, const JsonNode& object) {
  for (const std::string& key : object.keys()) {
    const JsonNode value = object[key];
    if (key.ends_with("_config") && key != "quantization_config" && value.is_object()) {
      add_config_rows(table, prefix + key + ".", value);
    } else {
      table.add_row(
          {prefix + key, value.is_number() ? fmt::format("{}", value.real()) : shortened(value.dump())});
    }
  }
}

}  // namespace

void print_formula(const FormulaCheck& formula) {
  constexpr std::size_t kMostNamed = 10;
  Table table({"Group", ">Formula", ">Headers", ">Difference"});
  for (const GroupComparison& row : formula.groups) {
    const auto [smaller, larger] = std::minmax(row.formula, row.headers);
    const std::string difference = (row.headers > row.formula ? "+" : "-") + format_exact(larger - smaller);
    table.add_row({group_name(row.group), format_exact(row.formula), format_exact(row.headers),
                   smaller == larger ? Text("0") : Text(difference, Style::kRed)});
  }
  print_line();
  table.print();
  const std::size_t named = std::min(formula.differences.size(), kMostNamed);
  for (std::size_t i = 0; i < named; ++i) print_line("  " + describe(formula.differences[i]));
  if (named < formula.difference_count)
    print_line(fmt::format("  and {} more", format_exact(formula.difference_count - named)));
}

void print_layers(const Census& census) {
  Table table({"Layers", ">Count", "Group", ">Parameters each", ">Bytes each"});
  const bool has_one_stack =
      census.layers.empty() || census.layers.front().stack == census.layers.back().stack;
  for (const LayerKind& kind : fold(census.layers)) {
    const LayerCensus& layer = *kind.first;
    table.add_row(
        {Text((has_one_stack ? "" : layer.stack + " ") + describe_indices(kind.indices), Style::kBold),
         format_exact(kind.indices.size()), "all", format_exact(layer.total.parameters),
         format_bytes(layer.total.bytes)});
    std::string_view note = layer.mixer == Mixer::kUnknown ? "" : mixer_name(layer.mixer);
    for (const NamedTally& group : layer.groups) {
      table.add_row({Text(std::exchange(note, ""), Style::kDim), "", group.name,
                     format_exact(group.tally.parameters), format_bytes(group.tally.bytes)});
    }
  }
  print_line();
  table.print();
}

void print_layer(const Model& model, std::int32_t index) {
  // Experts that are stored one by one share a row.
  std::map<std::tuple<Group, std::string, Shape, std::string>, Tally> rows;
  for (const Weight& weight : model.weights) {
    if (weight.role.layer != index) continue;
    std::string name = weight.name;
    if (const std::size_t experts = name.find("experts."); experts != std::string::npos) {
      const std::size_t first = experts + std::string_view("experts.").size();
      const std::size_t digits = std::min(name.find_first_not_of("0123456789", first), name.size()) - first;
      if (digits > 0) name.replace(first, digits, "*");
    }
    Tally& row = rows[{weight.role.group, name, weight.shape, storage_name(model, weight)}];
    row = {row.parameters + parameters_of(weight), row.bytes + weight.bytes, row.tensors + 1};
  }
  Table table({fmt::format("Layer {}", index), "Group", "Type", "Shape", ">Parameters", ">Bytes"});
  for (const auto& [key, row] : rows) {
    const auto& [group, name, shape, type] = key;
    const std::string times = row.tensors > 1 ? fmt::format("{} x ", row.tensors) : "";
    table.add_row({name, group_name(group), type, times + format_shape(shape), format_exact(row.parameters),
                   format_bytes(row.bytes)});
  }
  print_line();
  table.print();
}

void print_metadata(const Model& model) {
  Table table({"Key", "Value"});
  for (const auto& [key, value] : model.checkpoint.metadata.entries()) table.add_row({key, describe(value)});
  add_config_rows(table, "config.", model.config.root);
  print_line();
  table.print();
}

void print_tensors(const Checkpoint& checkpoint) {
  if (!checkpoint.files.empty()) {
    Table shards({">Shard", "File", ">Header bytes", ">File bytes"});
    for (std::size_t i = 0; i < checkpoint.files.size(); ++i) {
      const WeightFile& file = checkpoint.files[i];
      shards.add_row({std::to_string(i + 1), file.path, format_exact(file.header_bytes),
                      format_exact(file.source->size())});
    }
    print_line();
    shards.print();
  }
  Table table({"Tensor", "Type", "Shape", ">Bytes", ">Begin", ">End", ">Shard"});
  for (const StoredTensor& tensor : checkpoint.tensors) {
    std::vector<Text> row = {tensor.name, dtype_name(tensor.type), format_shape(tensor.shape),
                             format_exact(tensor.bytes)};
    if (!checkpoint.files.empty()) {
      const std::uint64_t begin = tensor.offset - checkpoint.files[tensor.file].data_offset;
      row.insert(row.end(),
                 {format_exact(begin), format_exact(begin + tensor.bytes), std::to_string(tensor.file + 1)});
    }
    table.add_row(std::move(row));
  }
  print_line();
  table.print();
}

}  // namespace weigh
