#include <string>

#include "app/page/view.h"
#include "app/page/view_parts.h"
#include "app/report/inspect.h"
#include "app/report/json_output.h"
#include "base/core/text.h"
#include "read/families/common/formula_check.h"
#include "read/formats/checkpoint.h"
#include "read/model/architecture.h"
#include "read/model/roles.h"
#include "read/source/profiles.h"
#include "read/source/source.h"

namespace weigh {
namespace {

Json::Value formula_json(const FormulaCheck& formula) {
  Json::Value object;
  object["status"] = json(status_name(formula.status));
  object["reason"] = printable(formula.reason);
  object["groups"] = json_list(formula.groups, [](const GroupComparison& row) {
    Json::Value group;
    group["group"] = json(group_name(row.group));
    group["formula"] = json(row.formula);
    group["headers"] = json(row.headers);
    return group;
  });
  object["difference_count"] = json(formula.difference_count);
  object["differences"] = json_list(formula.differences, [](const TensorDifference& difference) {
    return printable(describe(difference));
  });
  return object;
}

Json::Value architecture_json(const Architecture& architecture) {
  Json::Value object;
  object["name"] = printable(architecture.name);
  object["hidden_size"] = json(architecture.hidden);
  object["vocabulary"] = json(architecture.vocabulary);
  object["context"] = json(architecture.context);
  object["experts"] = json(architecture.experts);
  object["experts_used"] = json(architecture.experts_used);
  return object;
}

// Null for a profile whose repository has 16 bits.
Json::Value release_json(const ViewedModel& viewed) {
  Json::Value object;
  if (!viewed.release) return object;
  object["quant"] = viewed.release->quant;
  object["bytes"] = json(viewed.release->bytes);
  return object;
}

Json::Value model_json(const ViewedModel& viewed) {
  const InspectReport& contents = viewed.contents;
  const Source& source = *contents.source;
  const Checkpoint& checkpoint = source.model.checkpoint;
  Json::Value object;
  object["name"] = printable(viewed.name);
  object["source"] = printable(source.label);
  const std::string& revision = contents.request.source.revision;
  object["request"]["source"] = printable(viewed.address);
  object["request"]["revision"] = text_or_null(printable(revision));
  object["revision"] = text_or_null(printable(source.revision));
  object["profile"] = Json::Value();
  if (const Profile* profile = source.files ? nullptr : find_profile(source.label)) {
    object["profile"]["repository"] = json(profile->repository);
    object["profile"]["checked"] = json(profile->checked);
    object["profile"]["release"] = release_json(viewed);
  }
  object["format"] = json(format_name(checkpoint.format));
  object["estimate"] = checkpoint.format == Format::kFormula;
  object["tensor_count"] = json(checkpoint.tensors.size());
  object["bytes"] = json(contents.census.bytes);
  object["parameters"]["total"] = json(contents.census.parameters.total);
  object["parameters"]["backbone"] = json(contents.census.parameters.backbone);
  object["parameters"]["active"] = json(contents.census.parameters.active);
  object["architecture"] = architecture_json(source.model.architecture);
  object["formula"] = formula_json(contents.formula);
  object["warnings"] = json_list(contents.warnings, printable);
  add_contents(contents, object);
  object["fit"] = answers_json(viewed);
  return object;
}

Json::Value menu_device_json(const Device& device) {
  Json::Value object;
  object["name"] = device.name;
  object["kind"] = device.kind == MemoryKind::kCard ? "card" : device.is_mac() ? "mac" : "unified";
  object["memory_bytes"] = json(device.memory_bytes);
  return object;
}

}  // namespace

std::string to_json(const ViewReport& report) {
  Json::Value root;
  root["schema"] = 1;
  root["warnings"] = json(report.warnings);
  root["date"] = report.date;
  root["setting"] = setting_json(report.setting);
  root["devices"] = json_list(all_devices(), menu_device_json);
  root["models"] = json_list(report.models, model_json);
  // Not finish_json: the page needs every digit of a fraction, and no indentation.
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "";
  return Json::writeString(builder, root) + '\n';
}

}  // namespace weigh
