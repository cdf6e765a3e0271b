#include "plan/recipe/carried_files.h"

#include <algorithm>
#include <vector>

#include "base/core/text.h"
#include "read/formats/side_files.h"
#include "read/source/sentence_files.h"

namespace weigh {
namespace {

bool is_vocabulary(std::string_view name) {
  return name == "tokenizer.json" || name == "tekken.json" || name.starts_with("vocab.") ||
         name.starts_with("tokenizer.model") || name.ends_with(".model") || name.ends_with(".tiktoken") ||
         name.ends_with(".spm");
}

void add_files(FileSet& files, const std::string& folder, const std::vector<std::string>& paths,
               SmallFiles& carried) {
  const std::vector<SourcePtr> sources = open_whole(files, paths);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (sources[i]) carried[paths[i].substr(folder.size())] = sources[i];
  }
}

std::vector<std::string> listed_paths(FileSet& files, const std::string& folder,
                                      bool (*is_wanted)(std::string_view name)) {
  std::vector<std::string> paths;
  for (const FileEntry& file : files.list().value_or(std::vector<FileEntry>())) {
    if (folder_of(file.path) == folder && is_wanted(to_lower(file.path.substr(folder.size()))))
      paths.push_back(file.path);
  }
  return paths;
}

// An auto_map gives "module.Class", a list of such, or "owner/name--module.Class" for another repository's.
std::vector<std::string> named_modules(const JsonNode& settings) {
  const JsonNode map = settings["auto_map"];
  std::vector<std::string> names;
  for (const std::string& key : map.is_object() ? map.keys() : std::vector<std::string>()) {
    for (const JsonNode& item : map[key].is_array() ? map[key].items() : std::vector{map[key]}) {
      const std::string text = item.is_string() ? item.text() : "--";
      if (!contains(text, "--") && !contains(text, "/"))
        names.push_back(text.substr(0, text.find('.')) + ".py");
    }
  }
  return names;
}

}  // namespace

SmallFiles carried_files(FileSet& files, const std::string& folder, const JsonNode& config) {
  SmallFiles carried;
  std::vector<std::string> paths = side_file_paths(files, folder);
  std::ranges::move(sentence_file_paths(files, folder), std::back_inserter(paths));
  std::ranges::move(listed_paths(files, folder,
                                 [](std::string_view name) {
                                   return is_vocabulary(name) || name.starts_with("license") ||
                                          name.starts_with("notice") || name == "normalizer.json" ||
                                          name == "bpe.codes";
                                 }),
                    std::back_inserter(paths));
  remove_repeats(paths);
  add_files(files, folder, paths, carried);
  for (const char* outdated : {"config.json", "hf_quant_config.json", "quantize_config.json"})
    carried.erase(outdated);

  std::vector<std::string> modules = named_modules(config);
  for (const char* name : {"tokenizer_config.json", "preprocessor_config.json", "processor_config.json"}) {
    if (carried.contains(name))
      std::ranges::move(named_modules(read_json(carried.at(name))), std::back_inserter(modules));
  }
  if (modules.empty() && !config["auto_map"]) return carried;
  // The named modules import others.
  paths = listed_paths(files, folder, [](std::string_view name) { return name.ends_with(".py"); });
  for (const std::string& name : modules) paths.push_back(folder + name);
  remove_repeats(paths);
  add_files(files, folder, paths, carried);
  return carried;
}

bool has_vocabulary(const SmallFiles& files) {
  return std::ranges::any_of(files, [](const auto& file) { return is_vocabulary(to_lower(file.first)); });
}

}  // namespace weigh
