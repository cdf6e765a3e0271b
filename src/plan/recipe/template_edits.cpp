#include "plan/recipe/template_edits.h"

#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

void warn_of_lost_tools(const std::string& text, std::vector<std::string>& warnings) {
  if (!contains(text, "tools"))
    warnings.emplace_back(
        "The new template replaces the model's tool_use template too, and never reads `tools`. Add them to "
        "it "
        "if the model is to call tools.");
}

}  // namespace

void replace_chat_template(const std::string& text, Metadata& metadata, std::vector<std::string>& warnings) {
  metadata.set("tokenizer.chat_template", MetadataValue::string(text));
  if (metadata.find("tokenizer.chat_template.tool_use") == nullptr) return;
  metadata.erase("tokenizer.chat_template.tool_use");
  warn_of_lost_tools(text, warnings);
  std::vector<std::string> names;
  if (const MetadataValue* listed = metadata.find("tokenizer.chat_templates")) {
    for (const std::string_view name : listed->strings()) names.emplace_back(name);
  }
  std::erase(names, "tool_use");
  if (names.empty()) return metadata.erase("tokenizer.chat_templates");
  metadata.set("tokenizer.chat_templates", MetadataValue::array(names));
}

void replace_chat_template(const std::string& text, SmallFiles& files, std::vector<std::string>& warnings) {
  files["chat_template.jinja"] = memory_source("chat_template.jinja", text);
  bool had_tools = files.erase("additional_chat_templates/tool_use.jinja") > 0;
  // Processors take this file first, and older loaders know only the configs.
  files.erase("chat_template.json");
  for (const std::string name : {"tokenizer_config.json", "processor_config.json"}) {
    const JsonNode config = files.contains(name) ? read_json(files.at(name)) : JsonNode();
    const JsonNode stored = config["chat_template"];
    if (!stored) continue;
    had_tools = had_tools || (stored.is_array() && contains(stored.dump(), R"("name":"tool_use")"));
    const std::pair<std::string, std::string> member("chat_template", text);
    files[name] = memory_source(name, JsonNode::of_texts({&member, 1}, name).over(config).dump());
  }
  if (had_tools) warn_of_lost_tools(text, warnings);
}

}  // namespace weigh
