// Opens whatever the user named as a model. Only headers are read.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/file_set.h"
#include "read/model/model.h"
#include "read/source/request.h"

namespace weigh {

struct Source {
  std::string label;
  std::string revision;            // the commit that was read, if there is one
  std::shared_ptr<FileSet> files;  // null for a profile
  std::string folder;              // where in `files` the config and tokenizer are; empty or ending in '/'
  Model model;
  std::vector<std::string> warnings;
  bool is_picked = false;  // one file or weight set was named, not a whole folder
  std::string adapter;     // the label of one that is merged into it
  bool is_named_by_adapter = false;
  std::string misnamed_tensor;  // one whose stored name its loader would not know, and that has been renamed
  std::size_t adapter_files = 0;  // the last of the checkpoint's files are the adapter's
  // When it was opened. Where nothing tells whether its files have changed, only this opening counts as the
  // same.
  std::int64_t opened_at = std::chrono::system_clock::now().time_since_epoch().count();
  bool is_streamed = false;  // the cache has no room for the GGUF that is run, so each slice is read anew
  std::string ollama_name;   // of a model in Ollama's store or registry
  bool is_revision_named = false;
  std::set<Allowance> allowed;  // by the user, for one that was opened for its weights
};

Source open_source(const SourceRequest& request);
struct Profile;
Source open_profile(const Profile& profile);
struct Location;
Source open_located(Location location);

// Of a source that is an adapter.
Location adapter_location(const Source& source);
bool is_adapter(const Source& source);
// If `source` is an adapter, opens the model that it names. Otherwise empty.
std::optional<Source> open_base_of(const Source& source, const NetworkHooks& network);

// The model's own name, without owner or folders: "Qwen3-8B".
std::string short_name(const Source& source);

}  // namespace weigh
