// What the commands' JSON shares. For this layer's source files only.
#pragma once

#include <json/json.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/json_node.h"
#include "read/dataset/text_use.h"
#include "read/formats/metadata.h"
#include "read/model/census.h"

namespace weigh {

inline Json::Value json(std::uint64_t number) { return Json::UInt64{number}; }
inline Json::Value json(std::string_view text) { return std::string(text); }

// What JSON cannot hold, such as Infinity, becomes null.
Json::Value json(const JsonNode& node);

template <typename Item>
Json::Value json(const std::optional<Item>& item) {
  return item ? json(*item) : Json::Value();
}

template <typename Item, typename Convert>
Json::Value json_list(const std::vector<Item>& items, Convert convert) {
  Json::Value list(Json::arrayValue);
  for (const Item& item : items) list.append(convert(item));
  return list;
}

template <typename Item>
Json::Value json(const std::vector<Item>& items) {
  return json_list(items, [](const Item& item) { return json(item); });
}

inline Json::Value text_or_null(std::string_view text) { return text.empty() ? Json::Value() : json(text); }

Json::Value metadata_json(const Metadata& metadata);
Json::Value tally_json(const Tally& tally);
// An object, keyed by the rows' names.
Json::Value tallies_json(const std::vector<NamedTally>& rows);

// Adds "schema" and "warnings". The text is ASCII: all else is escaped.
std::string finish_json(Json::Value root, const std::vector<std::string>& warnings);

Json::Value text_json(const TextUse& use);

struct Choice;
struct FitOption;
Json::Value option_json(const FitOption& option);
Json::Value choice_json(const Choice& choice);

struct EvalReport;
struct QuantizeReport;
Json::Value results_json(const EvalReport& report);
// One entry for each GGUF file or folder, so that its path and bytes belong together.
Json::Value outputs_json(const QuantizeReport& report);

}  // namespace weigh
