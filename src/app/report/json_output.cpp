#include "app/report/json_output.h"

#include <cmath>

namespace weigh {
namespace {

Json::Value number_json(const MetadataValue& value, std::uint64_t index) {
  if (value.type == ValueType::kBool) return value.count_at(index) != 0;
  if (const std::optional<std::uint64_t> count = value.count_at(index)) return json(*count);
  const double real = value.real_at(index).value_or(0);
  if (value.type != ValueType::kF32 && value.type != ValueType::kF64) return static_cast<Json::Int64>(real);
  return std::isfinite(real) ? Json::Value(real) : Json::Value();
}

}  // namespace

Json::Value metadata_json(const Metadata& metadata) {
  Json::Value object(Json::objectValue);
  for (const auto& [key, value] : metadata.entries()) {
    Json::Value items = json(value.strings());
    for (std::uint64_t i = 0; value.type != ValueType::kString && i < value.count; ++i)
      items.append(number_json(value, i));
    object[key] = value.is_array ? std::move(items) : items[0];
  }
  return object;
}

Json::Value json(const JsonNode& node) {
  if (node.is_array()) return json(node.items());
  if (node.is_string()) return node.text();
  if (node.is_bool()) return node.flag();
  if (node.is_number()) {
    const double real = node.real();
    if (real == std::floor(real) && std::abs(real) < 0x1p53) return static_cast<Json::Int64>(real);
    return std::isfinite(real) ? Json::Value(real) : Json::Value();
  }
  Json::Value object(node ? Json::objectValue : Json::nullValue);
  for (const std::string& key : node.keys()) object[key] = json(node[key]);
  return object;
}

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

Json::Value text_json(const TextUse& use) {
  Json::Value object;
  object["name"] = use.name;
  object["field"] = text_or_null(use.field);
  object["tokens"] = json(use.tokens);
  object["total_tokens"] = json(use.total_tokens);
  object["total_is_estimate"] = use.is_total_estimated;
  return object;
}

}  // namespace weigh
