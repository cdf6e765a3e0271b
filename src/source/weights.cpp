#include "source/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/json_node.h"
#include "core/text.h"
#include "decode/adapter.h"
#include "families/common/interpret.h"
#include "formats/checkpoint.h"
#include "formats/read_checkpoint.h"
#include "formats/side_files.h"
#include "hub/locate.h"
#include "io/network_hooks.h"
#include "model/weights.h"
#include "source/profiles.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

void require_weights(const Source& source) {
  if (!source.files) {
    fail_usage("{} is a built-in profile and has no weights. Name {} instead.", source.label,
               find_profile(source.label)->repository);
  }
  const Checkpoint& checkpoint = source.model.checkpoint;
  if (checkpoint.files.empty() || checkpoint.tensors.empty() ||
      checkpoint.metadata.text_or("general.type", "") == "imatrix") {
    fail("{} holds no weights. Name the model's weights, or its Hub repository.", source.label);
  }
  if (std::ranges::any_of(checkpoint.tensors,
                          [](const StoredTensor& tensor) { return contains(tensor.name, ".lora_"); })) {
    fail("{} is an adapter. Name the model that it was trained on, and pass the adapter to --lora.",
         source.label);
  }
}

void keep_in_cache(const Source& source, const Monitor& monitor) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  std::set<std::string> paths = {checkpoint.set.path};
  if (checkpoint.format != Format::kGguf) {
    for (const std::string& path : side_file_paths(*source.files, source.folder)) paths.insert(path);
  }
  std::uint64_t total = 0;
  for (const WeightFile& file : checkpoint.files) {
    paths.insert(file.path);
    total += file.source->is_remote() ? file.source->size() : 0;
  }
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
    source.files->keep(path, [&](std::uint64_t bytes) {
      done += bytes;
      monitor.advance(Stage::kDownloading, std::min(done, total), total, done);
    });
  }
}

void merge_adapter(Source& source, const std::string& name, const NetworkHooks& network) {
  if (source.model.checkpoint.format == Format::kGguf) {
    fail_usage(
        "a PEFT adapter names the tensors of transformers' model, not those of a GGUF. Name the original "
        "weights.");
  }
  const Location location = locate(name, "", network);
  const Checkpoint adapter = read_checkpoint(*location.files, location.file, location.quant);
  const JsonNode settings =
      read_json(open_whole(*location.files, {folder_of(adapter.set.path) + "adapter_config.json"}).front());
  if (!settings) fail("{} has no adapter_config.json. Name the folder that PEFT saved.", location.label);
  attach_adapter(source.model, adapter, settings);
}

}  // namespace

Source open_weights(const SourceRequest& request, const WeightsRequest& weights) {
  Source source = open_source(request);
  require_weights(source);
  if (weights.keeps_source && !source.revision.empty()) {
    keep_in_cache(source, weights.monitor);
    source = open_source(request);
  } else if (weights.keeps_source && source.model.checkpoint.files.front().source->is_remote()) {
    source.warnings.emplace_back(
        "The Hugging Face cache holds only commits of Hub repositories, so this source is not kept.");
  }
  read_hidden_shapes(source.model);
  if (!weights.adapter.empty()) merge_adapter(source, weights.adapter, request.network);
  return source;
}

void require_sound_config(const Source& source) {
  if (source.model.config.root || source.model.checkpoint.format == Format::kGguf) return;
  architecture_from_config(
      read_config(read_json(open_whole(*source.files, {source.folder + "config.json"}).front())));
}

void require_apart_from(const Source& source, const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  for (const WeightFile& file : source.model.checkpoint.files) {
    if (!file.source->is_remote() && fs::equivalent(path, file.source->name(), ignored)) {
      fail("{} is one of the model's own files. Choose another name.", path);
    }
  }
}

void require_folder_apart_from(const Source& source, const std::string& folder) {
  for (const WeightFile& file : source.model.checkpoint.files)
    require_apart_from(source, fs::path(folder) / file.path);
}

}  // namespace weigh
