#include "app/report/diff.h"

#include <cmath>

#include "app/report/json_output.h"
#include "app/report/progress.h"
#include "read/model/census.h"
#include "read/source/repairs.h"
#include "read/source/weights.h"
#include "run/compare/diff_settings.h"
#include "run/compare/diff_tensors.h"

namespace weigh {
namespace {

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

DiffReport diff(const DiffRequest& request) {
  const DiffRequest followed = with_one_monitor(request);
  Source a = open_source(followed.a);
  Source b = open_source(followed.b);
  // Beside a model, an adapter stands for itself on its base.
  if (request.with_data && is_adapter(a) != is_adapter(b)) {
    const bool is_first = is_adapter(a);
    (is_first ? a : b) = open_weights(is_first ? followed.a : followed.b, {.monitor = followed.monitor});
  }
  DiffReport report{.request = request, .a = side_of(a), .b = side_of(b), .warnings = a.warnings};
  report.warnings.insert(report.warnings.end(), b.warnings.begin(), b.warnings.end());
  diff_settings(a, b, report);
  for (Source* source : {&a, &b}) {
    if (!source->adapter.empty()) continue;
    drop_trainer_prefixes(source->model);
    settle_tying(source->model, request.with_data ? Thoroughness::kWhole : Thoroughness::kSampled,
                 followed.monitor, report.warnings);
  }
  diff_tensors(a, b, followed.monitor, report);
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
  root["unmatched"] = json_list(report.unmatched, [](const UnmatchedTensor& tensor) {
    Json::Value object;
    object["name"] = tensor.name;
    object["reason"] = tensor.reason;
    return object;
  });
  root["metadata"] = json_list(report.metadata, setting_json);
  root["tokenizer"] = json_list(report.tokenizer, setting_json);
  root["chat_templates"] = json_list(report.chat_templates, setting_json);
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
