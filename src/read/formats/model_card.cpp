#include "read/formats/model_card.h"

#include <yaml-cpp/yaml.h>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxFrontMatterBytes = kMiB;  // benchmark results fill a few hundred kB
constexpr std::size_t kMaxEntryBytes = 1024;

// One text or a list of them.
std::vector<std::string> texts_of(const YAML::Node& node) {
  std::vector<std::string> texts;
  const auto add = [&](const YAML::Node& item) {
    if (item.IsScalar() && item.Scalar().size() <= kMaxEntryBytes) texts.push_back(printable(item.Scalar()));
  };
  if (!node) return texts;
  add(node);
  for (std::size_t i = 0; node.IsSequence() && i < std::min(node.size(), kMaxEntryBytes); ++i) add(node[i]);
  return texts;
}

}  // namespace

ModelCard read_model_card(const ByteSource& source) {
  const std::string head = read_head(source, kMaxFrontMatterBytes);
  const std::string_view text = trim(std::string_view(head).substr(head.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (!text.starts_with("---")) return {};
  try {
    const YAML::Node matter = YAML::Load(std::string(trim(text.substr(0, text.find("\n---")))));
    if (!matter.IsMap()) return {};
    const auto joined = [&](const char* key) { return join(texts_of(matter[key]), ","); };
    return {joined("license"),           joined("license_name"),         joined("license_link"),
            joined("pipeline_tag"),      texts_of(matter["base_model"]), texts_of(matter["tags"]),
            texts_of(matter["language"])};
  } catch (const YAML::Exception& error) {
    fail("the front matter of {} is not valid YAML ({})", source.name(), error.what());
  }
}

std::string quant_front_matter(const ModelCard& card) {
  YAML::Emitter yaml;
  yaml << YAML::BeginMap;
  // In quotes, or the language "no" would be false.
  for (const auto& [key, text] : {std::pair("license", card.license),
                                  {"license_name", card.license_name},
                                  {"license_link", card.license_link},
                                  {"pipeline_tag", card.pipeline_tag},
                                  {"library_name", "gguf"},
                                  {"base_model_relation", card.base_models.empty() ? "" : "quantized"}}) {
    if (!text.empty()) yaml << key << YAML::DoubleQuoted << text;
  }
  for (const auto& [key, texts] :
       {std::pair("base_model", card.base_models), {"language", card.languages}, {"tags", card.tags}}) {
    if (texts.empty()) continue;
    yaml << key << YAML::BeginSeq;
    for (const std::string& text : texts) yaml << YAML::DoubleQuoted << text;
    yaml << YAML::EndSeq;
  }
  yaml << YAML::EndMap;
  return fmt::format("---\n{}\n---\n", yaml.c_str());
}

}  // namespace weigh
