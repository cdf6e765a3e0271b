#include "read/source/adapter_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "base/io/overlay.h"
#include "read/families/common/interpret.h"
#include "read/formats/side_files.h"
#include "read/source/sentence_files.h"
#include "read/tokenizer/stops.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {
namespace {

using Files = std::map<std::string, SourcePtr>;

constexpr const char* kGeneration = "generation_config.json";

bool is_template(std::string_view name) { return contains(name, "chat_template"); }
bool is_vocabulary(std::string_view name) {
  return name == "tokenizer.json" || name.ends_with(".model") || name.starts_with("vocab.");
}
bool is_tokenizer(std::string_view name) {
  return is_vocabulary(name) || contains(name, "token") || name == "merges.txt";
}

// By their names within the folder.
Files side_files(FileSet& files, const std::string& folder) {
  std::vector<std::string> paths = side_file_paths(files, folder);
  std::erase_if(paths, [&](const std::string& path) {
    const std::string name = path.substr(folder.size());
    return !is_tokenizer(name) && !is_template(name) && name != kGeneration &&
           !contains(name, "processor_config");
  });
  const std::vector<SourcePtr> sources = open_whole(files, paths);
  Files found;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (sources[i]) found[paths[i].substr(folder.size())] = sources[i];
  }
  return found;
}

JsonNode json_in(const Files& files, const std::string& name) {
  return files.contains(name) ? read_json(files.at(name)) : JsonNode();
}

bool has_any(const Files& files, bool (*is_wanted)(std::string_view)) {
  return std::ranges::any_of(files, [&](const auto& file) { return is_wanted(file.first); });
}

bool has_template(const Files& files) {
  return has_any(files, is_template) || json_in(files, "tokenizer_config.json")["chat_template"];
}

// Half of one tokenizer beside half of another would be neither.
Files choose_files(const Files& base, Files own) {
  const bool has_vocabulary = has_any(own, is_vocabulary);
  const bool has_own_template = has_template(own);
  const JsonNode base_template = json_in(base, "tokenizer_config.json")["chat_template"];
  for (const auto& [name, file] : base) {
    if (is_template(name) ? has_own_template : is_tokenizer(name) && has_vocabulary)
      own.emplace(name, nullptr);
  }
  if (!has_own_template && base_template && own.contains("tokenizer_config.json"))
    own["tokenizer_config.json"] =
        memory_source("tokenizer_config.json",
                      json_in(own, "tokenizer_config.json").with("chat_template", base_template).dump());
  return own;
}

// transformers and mlx-lm stop where the configs say, and a trainer changes only the tokenizer.
void list_stop_token(Source& source, const JsonNode& generation) {
  const Tokenizer tokenizer = read_any_tokenizer(*source.files, source.folder, source.model);
  // Gemma 3's text models rightly have no row for their last token.
  if (tokenizer.tokens.size() > source.model.architecture.vocabulary &&
      tokenizer.tokens.back() != "<image_soft_token>")
    source.warnings.push_back(
        fmt::format("The adapter's tokenizer has {} tokens, but the embedding only {} rows. Save the adapter "
                    "again with save_embedding_layers=True.",
                    tokenizer.tokens.size(), source.model.architecture.vocabulary));
  const auto eos = tokenizer.special_ids.find("eos");
  if (eos == tokenizer.special_ids.end() || std::ranges::count(tokenizer.listed_stops, eos->second) > 0)
    return;
  std::vector<std::uint32_t> stops = tokenizer.listed_stops;
  stops.insert(stops.begin(), eos->second);
  const std::string listed = fmt::format("[{}]", fmt::join(stops, ", "));
  edit_config(source.model, "eos_token_id", listed);
  if (generation)
    source.files = overlay(
        source.files,
        {{source.folder + kGeneration,
          memory_source(kGeneration,
                        generation.with("eos_token_id", JsonNode::parse(listed, kGeneration)).dump())}});
}

}  // namespace

void take_adapter_files(Source& source, const Adapter& adapter) {
  if (take_sentence_files(source, *adapter.files, adapter.folder) ||
      (!adapter.folder.empty() && take_sentence_files(source, *adapter.files, "")))
    source.warnings.emplace_back(
        "The adapter's own modules and prompts will be used, and not the base model's.");
  Files own = side_files(*adapter.files, adapter.folder);
  // A checkpoint or a named adapter lies in a subfolder of what the trainer saved.
  if (own.empty() && !adapter.folder.empty()) own = side_files(*adapter.files, "");
  if (own.empty()) return;
  const Files base = side_files(*source.files, source.folder);
  Files changes;
  for (const auto& [name, file] : choose_files(base, own)) changes[source.folder + name] = file;
  source.files = overlay(source.files, std::move(changes));
  if (has_any(own, is_tokenizer))
    list_stop_token(source, json_in(own.contains(kGeneration) ? own : base, kGeneration));

  std::vector<std::string> taken;
  if (has_any(own, is_tokenizer)) taken.emplace_back("tokenizer");
  if (has_template(own)) taken.emplace_back("chat template");
  if (own.contains(kGeneration)) taken.emplace_back(kGeneration);
  if (!taken.empty())
    source.warnings.push_back(
        fmt::format("The adapter's own {} will be used, and not the base model's.", join(taken, " and ")));
}

}  // namespace weigh
