#include "read/source/sentence_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "base/io/overlay.h"
#include "read/families/common/interpret.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

constexpr const char* kModuleList = "modules.json";

// Where there is a listing, a file that it lacks is worth no request.
SourcePtr open_if_present(FileSet& files, const std::string& path) {
  if (files.list() && std::ranges::count(*files.list(), path, &FileEntry::path) == 0) return nullptr;
  return open_whole(files, {path}).front();
}

std::vector<std::string> transformer_settings_paths(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string_view kind : split("bert roberta distilbert camembert albert xlm-roberta xlnet", ' '))
    paths.push_back(fmt::format("{}sentence_{}_config.json", folder, kind));
  return paths;
}

void replace_file(Source& source, const std::string& name, const std::string& text) {
  source.files = overlay(source.files, {{source.folder + name, memory_source(name, text)}});
}

// The first releases kept the weights in "0_Transformer".
void take_modules_from_above(Source& source) {
  const std::string above = folder_of(source.folder.substr(0, source.folder.size() - 1));
  std::vector<JsonNode> modules = read_module_list(*source.files, above);
  if (modules.empty()) return;
  if (above + modules.front()["path"].text_or("") + "/" != source.folder) {
    if (source.is_picked) return;
    fail(
        "{} is {:.100}, and the weights in {} are only a part of that model. Run it with "
        "sentence-transformers, or name those weights to take them alone.",
        modules.front()["type"].where(), modules.front()["type"].dump(), source.folder);
  }
  std::map<std::string, SourcePtr> changes;
  for (const std::string& path : sentence_file_paths(*source.files, above)) {
    if (path.starts_with(source.folder)) continue;
    if (SourcePtr file = open_if_present(*source.files, path))
      changes[source.folder + path.substr(above.size())] = std::move(file);
  }
  source.files = overlay(source.files, std::move(changes));
  modules.front() = modules.front().with("path", JsonNode::parse(R"("")", kModuleList));
  std::vector<std::string> entries(modules.size());
  std::ranges::transform(modules, entries.begin(), &JsonNode::dump);
  replace_file(source, kModuleList, "[" + join(entries, ",") + "]");
}

}  // namespace

std::vector<JsonNode> read_module_list(FileSet& files, const std::string& folder) {
  const SourcePtr list = open_if_present(files, folder + kModuleList);
  if (!list) return {};
  std::vector<JsonNode> modules = JsonNode::parse(read_text(*list), list->name()).items();
  for (const JsonNode& module : modules) {
    const std::string path = module["path"].text_or("");
    if (path.starts_with('/') || contains("/" + path + "/", "/../"))
      fail("{} leads out of the model's folder. Mend that path.", module["path"].where());
  }
  return modules;
}

JsonNode read_transformer_settings(FileSet& files, const std::string& folder) {
  for (const std::string& path : transformer_settings_paths(folder)) {
    if (JsonNode settings = read_json(open_if_present(files, path)); !settings.keys().empty())
      return settings;
  }
  return {};
}

std::vector<std::string> sentence_file_paths(FileSet& files, const std::string& folder) {
  const std::vector<JsonNode> modules = read_module_list(files, folder);
  if (modules.empty()) return {};
  std::vector<std::string> paths = transformer_settings_paths(folder);
  for (const char* name : {kModuleList, "config_sentence_transformers.json"}) paths.push_back(folder + name);
  std::vector<std::string> folders;
  bool has_own_code = false;
  for (const JsonNode& module : modules) {
    if (const std::string path = module["path"].text_or(""); !path.empty() && path != ".")
      folders.push_back(folder + path + (path.ends_with('/') ? "" : "/"));
    const std::string type = module["type"].text_or("");
    if (type.starts_with("sentence_transformers.") || contains(type, "/")) continue;
    has_own_code = true;
    paths.push_back(folder + type.substr(0, type.find('.')) + ".py");
  }
  if (!files.list()) {
    for (const std::string& own : folders) {
      for (const char* name : {"config.json", "model.safetensors", "pytorch_model.bin"})
        paths.push_back(own + name);
    }
    return paths;
  }
  std::vector<std::string> listed;
  for (const FileEntry& file : *files.list()) {
    const bool is_code = has_own_code && folder_of(file.path) == folder && file.path.ends_with(".py");
    if (is_code || std::ranges::count(paths, file.path) > 0 ||
        std::ranges::any_of(folders, [&](const std::string& own) { return file.path.starts_with(own); }))
      listed.push_back(file.path);
  }
  return listed;
}

bool take_sentence_files(Source& source, FileSet& files, const std::string& folder) {
  const std::vector<std::string> paths = sentence_file_paths(files, folder);
  if (paths.empty()) return false;
  std::map<std::string, SourcePtr> changes;
  for (const std::string& path : sentence_file_paths(*source.files, source.folder)) {
    // The config may name the same code.
    if (!path.ends_with(".py")) changes[path] = nullptr;
  }
  const std::vector<SourcePtr> opened = open_whole(files, paths);
  for (std::size_t i = 0; i < paths.size(); ++i)
    changes[source.folder + paths[i].substr(folder.size())] = opened[i];
  source.files = overlay(source.files, std::move(changes));
  return true;
}

void settle_sentence_files(Source& source) {
  if (is_gguf(source.model) || !source.model.config.root) return;
  if (!source.folder.empty() && read_module_list(*source.files, source.folder).empty())
    take_modules_from_above(source);
  if (read_module_list(*source.files, source.folder).empty()) return;
  const JsonNode settings = read_transformer_settings(*source.files, source.folder);
  const JsonNode for_config = settings.first_of({"config_args", "config_kwargs"});
  for (const std::string& key : for_config.keys()) {
    // transformers passes over those that the config lacks.
    if (source.model.config.text.has(key)) edit_config(source.model, key, for_config[key].dump());
  }
  const JsonNode for_tokenizer = settings.first_of({"tokenizer_args", "processor_kwargs"});
  if (for_tokenizer.keys().empty()) return;
  JsonNode options = read_json(open_if_present(*source.files, source.folder + "tokenizer_config.json"));
  for (const std::string& key : for_tokenizer.keys()) {
    if (key != "trust_remote_code") options = options.with(key, for_tokenizer[key]);
  }
  if (options) replace_file(source, "tokenizer_config.json", options.dump());
}

}  // namespace weigh
