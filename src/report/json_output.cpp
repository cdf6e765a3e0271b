#include "report/json_output.h"

namespace weigh {

Json::Value tally_json(const Tally& tally) {
  Json::Value object;
  object["parameters"] = json(tally.parameters);
  object["bytes"] = json(tally.bytes);
  object["tensors"] = json(tally.tensors);
  return object;
}

Json::Value tallies_json(const std::vector<NamedTally>& rows) {
  Json::Value object(Json::objectValue);
  for (const NamedTally& row : rows) object[row.name] = tally_json(row.tally);
  return object;
}

std::string finish_json(Json::Value root, const std::vector<std::string>& warnings) {
  root["schema"] = 1;
  root["warnings"] = json(warnings);
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "  ";
  builder["commentStyle"] = "None";
  builder["enableYAMLCompatibility"] = true;  // "key": value, without a space before the colon
  builder["precision"] = 9;
  return Json::writeString(builder, root) + '\n';
}

}  // namespace weigh
