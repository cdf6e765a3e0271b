#include "report/diff.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/error.h"
#include "core/units.h"
#include "model/census.h"
#include "recipe/layout.h"
#include "report/diff_settings.h"
#include "report/json_output.h"

namespace weigh {
namespace {

// A tensor under the name by which it is matched.
struct Entry {
  std::string key;
  TensorSide side;
  ModelView values;
};

Entry weight_entry(const Model& model, std::uint32_t index) {
  const Weight& weight = model.weights[index];
  return {weight.name,
          {weight.name, storage_name(model, weight), weight.shape, weight.bytes},
          whole_weight(model, index)};
}

Entry layout_entry(const Model& model, OutputTensor tensor) {
  // No weight holds a computed tensor, which is written as F32.
  TensorSide side{tensor.name, "F32", tensor.view.shape, tensor.view.constants.size() * sizeof(float)};
  for (const Piece& piece : tensor.view.pieces) {
    const Weight& weight = model.weights[piece.weight];
    if (&piece == tensor.view.pieces.data())
      side = {weight.name, storage_name(model, weight), tensor.view.shape};
    const double share = static_cast<double>(piece.rows) /
                         static_cast<double>(std::max<std::uint64_t>(row_count(weight.shape), 1));
    side.bytes += std::llround(share * static_cast<double>(weight.bytes));
  }
  return {std::move(tensor.name), std::move(side), {&model, std::move(tensor.view)}};
}

// Beside a GGUF, a model is seen as it would be converted; buffers and copies then take no part.
std::vector<Entry> entries_of(const Source& source, const Model& other, std::vector<std::string>& warnings) {
  const Model& model = source.model;
  std::optional<Layout> layout;
  if (other.checkpoint.format == Format::kGguf && model.checkpoint.format != Format::kGguf) {
    try {
      layout = gguf_layout(model);
    } catch (const Error& error) {
      warnings.push_back(
          fmt::format("The tensors of {} cannot be given their GGUF names, so few will match: {}",
                      source.label, error.what()));
    }
  }
  std::vector<Entry> entries;
  std::vector<bool> is_laid_out(model.weights.size());
  for (std::size_t i = 0; layout && i < layout->tensors.size(); ++i) {
    for (const Piece& piece : layout->tensors[i].view.pieces) is_laid_out[piece.weight] = true;
    entries.push_back(layout_entry(model, std::move(layout->tensors[i])));
  }
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const bool is_parameter = model.weights[index].role.standing == Standing::kParameter;
    if (!layout || (is_parameter && !is_laid_out[index])) entries.push_back(weight_entry(model, index));
  }
  return entries;
}

// A model saved with its head has a prefix that the bare one lacks.
std::string_view without_wrapper(std::string_view name) {
  for (const std::string_view prefix :
       {"model.", "transformer.", "bert.", "roberta.", "language_model.", "model."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

using Match = std::pair<const Entry*, const Entry*>;

// In A's order, then what only B has.
std::vector<Match> match(const std::vector<Entry>& a, const std::vector<Entry>& b) {
  std::vector<Match> matches;
  matches.reserve(a.size());
  for (const Entry& entry : a) matches.emplace_back(&entry, nullptr);
  std::vector<bool> is_taken(b.size());
  for (const bool is_exact : {true, false}) {
    const auto key = [&](const Entry& entry) {
      return is_exact ? std::string_view(entry.key) : without_wrapper(entry.key);
    };
    std::unordered_map<std::string_view, std::size_t> free;
    for (std::size_t i = 0; i < b.size(); ++i) {
      if (!is_taken[i]) free.emplace(key(b[i]), i);
    }
    for (auto& [first, second] : matches) {
      const auto found = second == nullptr ? free.find(key(*first)) : free.end();
      if (found == free.end()) continue;
      second = &b[found->second];
      is_taken[found->second] = true;
      free.erase(found);
    }
  }
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (!is_taken[i]) matches.emplace_back(nullptr, &b[i]);
  }
  return matches;
}

struct ErrorSums {
  std::uint64_t changed = 0;
  double max_abs = 0;
  double squared_error = 0;
  double squared_a = 0;

  void add(double a, double b) {
    if (std::isfinite(a)) squared_a += a * a;
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    const double error = std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
    ++changed;
    max_abs = std::max(max_abs, error);
    squared_error += error * error;
  }

  ValueError over(std::uint64_t values) const {
    if (changed == 0) return {};
    return {changed, max_abs, std::sqrt(squared_error / static_cast<double>(values)),
            std::sqrt(squared_error / squared_a)};
  }
};

void measure_errors(const std::vector<Match>& matches, DiffReport& report) {
  std::vector<ViewGroup> pairs;
  std::vector<TensorDiff*> results;
  std::uint64_t undecoded = 0;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const auto [a, b] = matches[i];
    if (a == nullptr || b == nullptr || a->side.shape != b->side.shape) continue;
    std::string& reason = report.tensors[i].not_compared = reason_undecodable(a->values);
    if (reason.empty()) reason = reason_undecodable(b->values);
    undecoded += reason.empty() ? 0 : 1;
    if (!reason.empty()) continue;
    pairs.push_back({a->values, b->values});
    results.push_back(&report.tensors[i]);
  }
  std::vector<ErrorSums> sums(pairs.size());
  for_each_batch(pairs, report.request.on_progress,
                 [&](std::size_t pair, std::span<const std::vector<float>> batch) {
                   ErrorSums sum = sums[pair];
                   for (std::size_t i = 0; i < batch[0].size(); ++i) sum.add(batch[0][i], batch[1][i]);
                   sums[pair] = sum;
                 });
  for (std::size_t i = 0; i < pairs.size(); ++i)
    results[i]->error = sums[i].over(element_count(pairs[i][0].view.shape));
  if (undecoded > 0) {
    report.warnings.push_back(
        fmt::format("The values of {} of the tensors could not be decoded, and were not compared.",
                    format_exact(undecoded)));
  }
}

DiffSide side_of(const Source& source) {
  const Census census = take_census(source.model);
  return {source.label, source.revision, source.model.checkpoint.format, census.parameters.total,
          census.bytes};
}

Json::Value side_json(const DiffSide& side) {
  Json::Value object;
  object["source"] = side.source;
  object["revision"] = text_or_null(side.revision);
  object["format"] = json(format_name(side.format));
  object["parameters"] = json(side.parameters);
  object["bytes"] = json(side.bytes);
  return object;
}

Json::Value tensor_json(const TensorDiff& tensor) {
  Json::Value object;
  object["name"] = tensor.name;
  object["changes"] = json_list(tensor.changes(), [](const std::string& change) { return change; });
  for (const auto& [key, side] : {std::pair("a", tensor.a), std::pair("b", tensor.b)}) {
    Json::Value& fields = object[key];
    if (!side) continue;
    fields["name"] = side->name;
    fields["type"] = side->type;
    fields["shape"] = json(side->shape);
    fields["bytes"] = json(side->bytes);
  }
  if (!tensor.not_compared.empty()) object["not_compared"] = tensor.not_compared;
  if (!tensor.error) return object;
  const auto finite = [](double number) {
    return std::isfinite(number) ? Json::Value(number) : Json::Value();
  };
  object["error"]["changed"] = json(tensor.error->changed);
  object["error"]["max_abs"] = finite(tensor.error->max_abs);
  object["error"]["rms"] = finite(tensor.error->rms);
  object["error"]["relative"] = finite(tensor.error->relative);
  return object;
}

Json::Value setting_json(const SettingDiff& setting) {
  Json::Value object;
  object["key"] = setting.key;
  object["a"] = json(setting.a);
  object["b"] = json(setting.b);
  return object;
}

}  // namespace

std::vector<std::string> TensorDiff::changes() const {
  if (!a || !b) return {a ? "removed" : "added"};
  std::vector<std::string> found;
  if (a->shape != b->shape) found.emplace_back("shape");
  if (a->type != b->type) found.emplace_back("type");
  if (a->bytes != b->bytes) found.emplace_back("size");
  if (error && error->changed > 0) found.emplace_back("values");
  return found;
}

bool DiffReport::differs() const {
  return !metadata.empty() || !tokenizer.empty() || !chat_templates.empty() ||
         std::ranges::any_of(tensors, [](const TensorDiff& tensor) { return !tensor.changes().empty(); });
}

DiffReport diff(const DiffRequest& request) {
  const Source a = open_source(request.a);
  const Source b = open_source(request.b);
  DiffReport report{.request = request, .a = side_of(a), .b = side_of(b), .warnings = a.warnings};
  report.warnings.insert(report.warnings.end(), b.warnings.begin(), b.warnings.end());
  diff_settings(a, b, report);
  const std::vector<Entry> in_a = entries_of(a, b.model, report.warnings);
  const std::vector<Entry> in_b = entries_of(b, a.model, report.warnings);
  const std::vector<Match> matches = match(in_a, in_b);
  const auto side = [](const Entry* entry) {
    return entry == nullptr ? std::nullopt : std::optional(entry->side);
  };
  for (const auto& [first, second] : matches)
    report.tensors.push_back({(first != nullptr ? first : second)->key, side(first), side(second)});
  if (request.with_data) measure_errors(matches, report);
  return report;
}

std::string to_json(const DiffReport& report) {
  Json::Value root;
  root["a"] = side_json(report.a);
  root["b"] = side_json(report.b);
  root["identical"] = !report.differs();
  root["tensor_count"] = json(report.tensors.size());
  Json::Value& tensors = root["tensors"] = Json::arrayValue;
  for (const TensorDiff& tensor : report.tensors) {
    if (report.request.with_data || !tensor.changes().empty()) tensors.append(tensor_json(tensor));
  }
  root["metadata"] = json_list(report.metadata, setting_json);
  root["tokenizer"] = json_list(report.tokenizer, setting_json);
  root["chat_templates"] = json_list(report.chat_templates, setting_json);
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
