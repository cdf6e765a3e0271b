#include "app/report/edit.h"

#include <algorithm>
#include <filesystem>

#include "app/report/json_output.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/distinct_files.h"
#include "base/io/local_file.h"
#include "base/io/output_file.h"
#include "plan/fit/projector_load.h"
#include "plan/fit/setting.h"
#include "plan/recipe/modelfile.h"
#include "plan/recipe/names.h"
#include "read/formats/gguf.h"
#include "read/formats/side_files.h"
#include "read/hub/stores.h"
#include "read/source/weights.h"
#include "write/convert/own_files.h"

namespace weigh {
namespace {

// Empty for the source's own place.
std::string edited_path(const EditRequest& request, const Source& source) {
  namespace fs = std::filesystem;
  const ByteSource& file = *source.model.checkpoint.files.front().source;
  std::error_code ignored;
  fs::path path = request.output;
  if (!path.empty() && (!path.has_filename() || fs::is_directory(path, ignored)))
    path /= fs::path(source.model.checkpoint.set.path).filename();
  const bool is_copy = !path.empty() && !is_same_place(path, file.name());
  if (!is_copy && file.is_remote())
    fail_usage("{} is not a file of your own, so it cannot be replaced. Name a new one with -o.",
               source.label);
  if (!is_copy) path = file.name();
  if (const std::string store = store_holding(path); !store.empty() && fs::exists(path, ignored))
    fail_usage("{} is not a file of your own: it belongs to {}. Name a new one with -o.",
               is_copy ? path.string() : source.label, store);
  if (is_copy) {
    require_apart_from(source, path);
    require_no_input(path, {&request.edits.chat_template, 1});
    if (request.overwrite && path != request.output) require_free_or_own_gguf(path);
    return path;
  }
  if (!source.is_picked && !source.model.checkpoint.other_sets.empty())
    fail_usage("{} holds several files. Name the one to edit.", source.label);
  return {};
}

// With the projector, if that lies in the same folder.
std::string modelfile_for(const EditRequest& request, const Source& source, const Metadata& metadata,
                          EditReport& report) {
  namespace fs = std::filesystem;
  if (source.model.checkpoint.files.size() > 1)
    fail_usage("Ollama does not load split GGUF files. Join them with `llama-gguf-split --merge`.");
  const ProjectorLoad stored = stored_projector(source);
  std::string projector = stored.path;
  if (!projector.empty() && !fs::exists(fs::path(report.path).parent_path() / fs::path(projector).filename()))
    projector.clear();
  const std::uint64_t context =
      request.context_tokens.value_or(default_context(source.model.architecture, Launcher::kNone, {}));
  std::string text = modelfile_text(
      {source.model, metadata, report.path, projector, context, request.source.allowed, stored.flags},
      report.warnings);
  report.modelfile = modelfile_path(report.path);
  report.embeds = is_embedder(metadata);
  require_two_places(report.modelfile, report.path);
  require_apart_from(source, report.modelfile);
  require_no_input(report.modelfile, {&request.edits.chat_template, 1});
  const SourcePtr earlier = open_local_file(report.modelfile);
  require_writable(report.modelfile,
                   request.overwrite || (earlier && read_head(*earlier, text.size() + 1) == text));
  return text;
}

void list_changes(const Metadata& before, const Metadata& after, EditReport& report) {
  for (const auto& [key, value] : after.entries()) {
    if (before.find(key) == nullptr || *before.find(key) != value) report.changed.push_back(key);
  }
  for (const auto& [key, value] : before.entries()) {
    if (after.find(key) == nullptr) report.removed.push_back(key);
  }
}

void warn_of_stale_modelfile(EditReport& report) {
  const auto is_copied = [](const std::string& key) {
    return key.starts_with("tokenizer.") || key.starts_with("general.sampling.") ||
           key.ends_with(".context_length");
  };
  std::error_code ignored;
  if (std::filesystem::exists(modelfile_path(report.path), ignored) &&
      (std::ranges::any_of(report.changed, is_copied) || std::ranges::any_of(report.removed, is_copied)))
    report.warnings.push_back(fmt::format(
        "{} still has the earlier template and settings. Write it again: weigh edit {} --ollama --force",
        modelfile_path(report.path), shell_quote(report.path)));
}

}  // namespace

EditReport edit(const EditRequest& request) {
  if (!request.edits.is_given() && !request.with_modelfile)
    fail_usage("no change is given. Add --set KEY=VALUE, --unset KEY, --chat-template FILE or --ollama.");
  if (request.context_tokens && !request.with_modelfile)
    fail_usage("-c is the context in a Modelfile. Add --ollama, or use --set for the model's own limit.");
  const std::string chat_template = read_chat_template(request.edits.chat_template);
  const Source source = open_source(request.source);
  const Checkpoint& gguf = source.model.checkpoint;
  if (!is_gguf(source.model))
    fail_usage("{} is not a GGUF, and only that has keys to edit. `weigh quantize` takes the same options.",
               source.label);
  const std::string output = edited_path(request, source);
  EditReport report{.source = source.label,
                    .path = output.empty() ? gguf.files.front().source->name() : output,
                    .warnings = source.warnings};
  // As it is in the file, without what the reader of a split set adds.
  const Metadata before = read_gguf(gguf.files.front()).metadata;
  Metadata metadata = before;
  std::vector<std::string> tensors(gguf.tensors.size());
  std::ranges::transform(gguf.tensors, tensors.begin(), &StoredTensor::name);
  apply_edits(request.edits, chat_template, tensors, metadata, report.warnings);
  list_changes(before, metadata, report);
  if (request.output.ends_with('/')) make_folder(request.output);
  const std::string modelfile =
      request.with_modelfile ? modelfile_for(request, source, metadata, report) : "";
  if (!output.empty() || !report.changed.empty() || !report.removed.empty()) {
    if (output.empty() && std::filesystem::hard_link_count(report.path) > 1)
      report.warnings.push_back(
          fmt::format("{} had other names by hard links, which keep the earlier keys. Link them again if "
                      "they should follow.",
                      report.path));
    report.files = rewrite_header(gguf, metadata, output, request.overwrite, request.monitor);
    if (!output.empty()) report.path = report.files.front().path;
  }
  if (request.with_modelfile) {
    keep_earlier_modelfile(report.modelfile, modelfile, report.warnings);
    write_whole_file(report.modelfile, modelfile, /*overwrite=*/true);
  } else {
    warn_of_stale_modelfile(report);
  }
  return report;
}

std::string to_json(const EditReport& report) {
  Json::Value root;
  root["source"] = report.source;
  root["path"] = report.path;
  root["files"] = json_list(report.files, [](const RewrittenFile& file) { return json(file.path); });
  root["changed"] = json(report.changed);
  root["removed"] = json(report.removed);
  root["modelfile"] = text_or_null(report.modelfile);
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
