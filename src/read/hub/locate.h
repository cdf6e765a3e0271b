// Turns what the user typed into files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/file_set.h"
#include "base/io/network_hooks.h"

namespace weigh {

struct Location {
  std::shared_ptr<FileSet> files;
  std::string file;      // the one file that was named, within `files`; empty for a folder or repository
  std::string label;     // how to show the source: the path, the address or "owner/name"
  std::string revision;  // the commit that every request uses; empty when there is none
  std::string quant;     // what followed ':' in "owner/name:Q4_K_M"
  std::vector<std::string> warnings;
  std::string ollama_name;
  bool is_revision_named = false;
};

// `source` is a file, folder[:quant], owner/name[@revision][:quant], an hf:// or pasted Hub address, any
// http(s) URL, or a model in Ollama's store or registry. An existing path wins. `revision` may be empty. For
// a file, `files` is its folder.
Location locate(std::string_view source, std::string_view revision, const NetworkHooks& hooks = {});

}  // namespace weigh
