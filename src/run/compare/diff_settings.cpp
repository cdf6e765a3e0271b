#include "run/compare/diff_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "read/families/common/family.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr std::size_t kShownBytes = 160;
constexpr std::size_t kShownBeforeDifference = 40;
constexpr std::size_t kShownTokens = 20;

// The part of a long text around byte `at`, cut between characters.
std::string excerpt(const std::string& text, std::size_t at) {
  if (text.size() <= kShownBytes) return text;
  const auto boundary = [&](std::size_t cut) {
    while (cut < text.size() && (text[cut] & 0xc0) == 0x80) ++cut;
    return std::min(cut, text.size());
  };
  const std::size_t begin = boundary(at - std::min(at, kShownBeforeDifference));
  const std::size_t end = boundary(begin + kShownBytes);
  return (begin > 0 ? "..." : "") + text.substr(begin, end - begin) + (end < text.size() ? "..." : "");
}

std::vector<SettingDiff> compare(const Settings& a, const Settings& b) {
  std::vector<SettingDiff> differences;
  for (const auto& [key, text] : a) {
    const auto other = b.find(key);
    if (other == b.end()) {
      differences.push_back({key, excerpt(text, 0), std::nullopt});
    } else if (text != other->second) {
      const auto at = static_cast<std::size_t>(std::ranges::mismatch(text, other->second).in1 - text.begin());
      differences.push_back({key, excerpt(text, at), excerpt(other->second, at)});
    }
  }
  for (const auto& [key, text] : b) {
    if (!a.contains(key)) differences.push_back({key, std::nullopt, excerpt(text, 0)});
  }
  std::ranges::sort(differences, {}, &SettingDiff::key);
  return differences;
}

// Equal numbers give equal text, whatever their width.
std::string value_text(const MetadataValue& value) {
  const std::vector<std::string_view> strings = value.strings();
  std::vector<std::string> items(strings.begin(), strings.end());
  for (std::uint64_t i = items.size(); i < value.count; ++i) {
    const double real = value.real_at(i).value_or(0);
    if (const std::optional<std::uint64_t> count = value.count_at(i)) {
      items.push_back(std::to_string(*count));
    } else {
      items.push_back(value.type == ValueType::kF32 ? fmt::to_string(static_cast<float>(real))
                                                    : fmt::to_string(real));
    }
  }
  return value.is_array ? fmt::format("[{}]", join(items, ", ")) : items.front();
}

// Leaves out how the file is split, and what the tokenizers' comparison covers.
void add_metadata(const Metadata& metadata, Settings& settings) {
  for (const auto& [key, value] : metadata.entries()) {
    const bool is_covered =
        key.starts_with("tokenizer.") && (key.ends_with(".tokens") || key.ends_with(".merges") ||
                                          contains(key, "_token") || contains(key, "chat_template"));
    if (!is_covered && !key.starts_with("split.")) settings[key] = value_text(value);
  }
}

void add_config(const JsonNode& object, const std::string& prefix, Settings& settings) {
  for (const std::string& key : object.keys()) {
    const JsonNode value = object[key];
    if (value.is_object()) {
      add_config(value, prefix + key + ".", settings);
    } else if (value) {
      settings[prefix + key] = value.is_number() ? fmt::to_string(value.real()) : value.dump();
    }
  }
}

// What any format can say.
Settings figures_of(const Architecture& architecture) {
  return {{"layers", std::to_string(architecture.layers.size())},
          {"hidden_size", std::to_string(architecture.hidden)},
          {"context", std::to_string(architecture.context)},
          {"experts", std::to_string(architecture.experts)},
          {"experts_used", std::to_string(architecture.experts_used)}};
}

// The keys that the config implies, and the GGUF's values for those.
std::pair<Settings, Settings> config_and_gguf(const Model& model, const Model& gguf) {
  if (model.config.family == nullptr || model.config.family->gguf_keys == nullptr)
    return {figures_of(model.architecture), figures_of(gguf.architecture)};
  Metadata metadata;
  metadata.set("general.architecture", MetadataValue::string(model.config.family->gguf_architecture));
  try {
    std::vector<std::string> ignored;
    GgufKeys keys(model.config, metadata, ignored);
    model.config.family->gguf_keys(keys);
  } catch (const Error&) {
    return {figures_of(model.architecture), figures_of(gguf.architecture)};
  }
  Settings implied;
  Settings stored;
  for (const auto& [key, value] : metadata.entries()) {
    implied[key] = value_text(value);
    if (const MetadataValue* found = gguf.checkpoint.metadata.find(key)) stored[key] = value_text(*found);
  }
  return {implied, stored};
}

std::vector<SettingDiff> compare_metadata(const Model& a, const Model& b) {
  if (is_gguf(a) != is_gguf(b)) {
    const auto [implied, stored] = is_gguf(b) ? config_and_gguf(a, b) : config_and_gguf(b, a);
    return is_gguf(b) ? compare(implied, stored) : compare(stored, implied);
  }
  const auto settings_of = [&](const Model& model) {
    Settings settings;
    if (a.checkpoint.format == b.checkpoint.format) add_metadata(model.checkpoint.metadata, settings);
    add_config(model.config.root, "config.", settings);
    return settings;
  };
  return compare(settings_of(a), settings_of(b));
}

Settings tokenizer_settings(const Tokenizer& tokenizer) {
  Settings settings = {{"adds_bos", fmt::to_string(tokenizer.adds_bos)},
                       {"adds_eos", fmt::to_string(tokenizer.adds_eos)}};
  for (const auto& [role, id] : tokenizer.special_ids) {
    settings[role + "_token"] =
        fmt::format("{} {}", id, id < tokenizer.tokens.size() ? tokenizer.tokens[id] : "");
  }
  return settings;
}

// Names the first few places that differ, and counts the rest. An empty item is an absent one.
void compare_lists(std::string_view noun, const std::vector<std::string>& a,
                   const std::vector<std::string>& b, std::vector<SettingDiff>& differences) {
  const auto item = [](const std::vector<std::string>& list, std::size_t index) {
    return index < list.size() && !list[index].empty() ? std::optional(list[index]) : std::nullopt;
  };
  std::size_t count = 0;
  for (std::size_t index = 0; index < std::max(a.size(), b.size()); ++index) {
    if (item(a, index) != item(b, index) && count++ < kShownTokens) {
      differences.push_back({fmt::format("{} {}", noun, index), item(a, index), item(b, index)});
    }
  }
  if (count <= kShownTokens) return;
  differences.push_back({fmt::format("{} more {}s", format_exact(count - kShownTokens), noun),
                         "of " + format_exact(a.size()), "of " + format_exact(b.size())});
}

std::vector<SettingDiff> compare_tokenizers(const Tokenizer& a, const Tokenizer& b) {
  if (a.tokens.empty() != b.tokens.empty()) {
    const auto size = [](const Tokenizer& tokenizer) {
      return tokenizer.tokens.empty() ? std::nullopt : std::optional(format_exact(tokenizer.tokens.size()));
    };
    return {{"tokens", size(a), size(b)}};
  }
  std::vector<SettingDiff> differences = compare(tokenizer_settings(a), tokenizer_settings(b));
  compare_lists("token", a.tokens, b.tokens, differences);
  // SentencePiece's form of a tokenizer has scores in their place.
  if (!a.merges.empty() && !b.merges.empty()) compare_lists("merge", a.merges, b.merges, differences);
  return differences;
}

}  // namespace

void diff_settings(const Source& a, const Source& b, DiffReport& report) {
  report.metadata = compare_metadata(a.model, b.model);
  if (a.model.checkpoint.files.empty() || b.model.checkpoint.files.empty()) return;
  const Tokenizer first = read_any_tokenizer(*a.files, a.folder, a.model);
  const Tokenizer second = read_any_tokenizer(*b.files, b.folder, b.model);
  report.tokenizer = compare_tokenizers(first, second);
  report.chat_templates = compare(first.chat_templates, second.chat_templates);
}

}  // namespace weigh
