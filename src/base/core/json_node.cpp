#include "base/core/json_node.h"

#include <json/json.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

// JsonCpp reports "* Line 1, Column 2\n  Cause\n" for each fault; the first is enough.
std::string first_fault(std::string_view report) {
  const std::vector<std::string_view> lines = split(report, '\n');
  if (lines.size() < 2 || !report.starts_with("* ")) return std::string(trim(report));
  return fmt::format("{}: {}", to_lower(lines[0].substr(2)), trim(lines[1]));
}

}  // namespace

JsonNode JsonNode::parse(std::string_view text, std::string origin) {
  Json::CharReaderBuilder builder;
  builder["allowSpecialFloats"] = true;
  builder["collectComments"] = false;
  builder["failIfExtra"] = true;
  builder["stackLimit"] = kMaxJsonDepth;
  auto root = std::make_shared<Json::Value>();
  std::string report;
  try {
    const std::unique_ptr<Json::CharReader> reader(builder.newCharReader());
    if (!reader->parse(std::to_address(text.begin()), std::to_address(text.end()), root.get(), &report)) {
      fail("{} is not valid JSON in UTF-8 ({}). Mend it or download it again.", origin, first_fault(report));
    }
  } catch (const Json::Exception&) {
    fail("{} nests deeper than the limit of {} levels. Download it again.", origin, kMaxJsonDepth);
  }
  JsonNode node;
  node.value_ = std::move(root);
  node.origin_ = std::move(origin);
  return node;
}

JsonNode::operator bool() const { return value_ && !value_->isNull(); }

JsonNode JsonNode::child(const Json::Value* value, std::string_view step) const {
  JsonNode node;
  if (value != nullptr) node.value_ = std::shared_ptr<const Json::Value>(value_, value);
  node.origin_ = origin_;
  node.path_ = path_.empty() || step.starts_with('[') ? path_ : path_ + '.';
  node.path_ += step;
  return node;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  return child(is_object() ? value_->find(std::to_address(key.begin()), std::to_address(key.end())) : nullptr,
               key);
}

JsonNode JsonNode::first_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (JsonNode node = (*this)[key]) return node;
  }
  return (*this)[*keys.begin()];
}

bool JsonNode::has(std::string_view key) const { return (*this)[key].value_ != nullptr; }

JsonNode JsonNode::over(const JsonNode& defaults) const {
  if (!defaults.is_object()) return *this;
  auto merged = std::make_shared<Json::Value>(*defaults.value_);
  for (const std::string& key : keys()) (*merged)[key] = (*value_)[key];
  JsonNode node = *this;
  node.value_ = std::move(merged);
  return node;
}

JsonNode JsonNode::with(std::string_view key, const JsonNode& value) const {
  auto changed = std::make_shared<Json::Value>(is_object() ? *value_ : Json::Value(Json::objectValue));
  (*changed)[std::string(key)] = value.value_ ? *value.value_ : Json::Value();
  JsonNode node = *this;
  node.value_ = std::move(changed);
  return node;
}

bool JsonNode::is_object() const { return value_ && value_->isObject(); }
bool JsonNode::is_array() const { return value_ && value_->isArray(); }
bool JsonNode::is_string() const { return value_ && value_->isString(); }
bool JsonNode::is_number() const { return value_ && value_->isNumeric(); }
bool JsonNode::is_bool() const { return value_ && value_->isBool(); }

std::uint64_t JsonNode::count() const {
  if (!value_ || !value_->isUInt64()) expected("a whole number");
  return value_->asUInt64();
}

double JsonNode::real() const {
  if (!is_number()) expected("a number");
  return value_->asDouble();
}

bool JsonNode::flag() const {
  if (!is_bool() && !is_number()) expected("true or false");
  return value_->asBool();
}

std::string JsonNode::text() const {
  if (!is_string()) expected("text");
  return value_->asString();
}

std::vector<JsonNode> JsonNode::items() const {
  std::vector<JsonNode> nodes;
  if (!*this) return nodes;
  if (!is_array()) expected("a list");
  for (const Json::Value& item : *value_) nodes.push_back(child(&item, fmt::format("[{}]", nodes.size())));
  return nodes;
}

std::vector<std::string> JsonNode::keys() const {
  if (!*this) return {};
  if (!is_object()) expected("an object");
  return value_->getMemberNames();
}

std::vector<std::string> JsonNode::keys_as_written() const {
  std::vector<std::string> names = keys();
  std::ranges::stable_sort(names, {},
                           [&](const std::string& name) { return (*value_)[name].getOffsetStart(); });
  return names;
}

std::string JsonNode::dump() const {
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "";
  builder["emitUTF8"] = true;
  builder["useSpecialFloats"] = true;
  return value_ ? Json::writeString(builder, *value_) : "null";
}

std::string JsonNode::where() const { return path_.empty() ? origin_ : origin_ + ": " + path_; }

void JsonNode::expected(std::string_view what) const {
  if (!*this) fail("{} is missing. Add it as {}, or download the file again.", where(), what);
  fail("{} should be {}, but is {:.60}. Mend it or download the file again.", where(), what, dump());
}

JsonNode JsonNode::of_texts(std::span<const std::pair<std::string, std::string>> members,
                            std::string origin) {
  Json::Value object(Json::objectValue);
  for (const auto& [key, text] : members) object[key] = text;
  JsonNode node;
  node.value_ = std::make_shared<const Json::Value>(std::move(object));
  node.origin_ = std::move(origin);
  return node;
}

}  // namespace weigh
