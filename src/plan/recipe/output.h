// One thing that a run writes, down to the offset of every tensor: a GGUF, whole or split, or a folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "base/io/byte_source.h"
#include "plan/recipe/part.h"
#include "plan/recipe/recipe.h"
#include "read/formats/checkpoint.h"
#include "read/formats/imatrix.h"
#include "read/formats/metadata.h"

namespace weigh {

using SmallFiles = std::map<std::string, SourcePtr>;

// What an output takes from its source beside the tensors.
struct SideData {
  Metadata metadata;  // for GGUF
  JsonNode config;    // these two are for a folder
  SmallFiles files;
};

// Where a file comes from and how it was made.
struct Provenance {
  std::string source;
  std::string revision;
  std::string options;  // those beside the target that change the bytes, as they are typed
  const Imatrix* imatrix = nullptr;
};

struct TensorFile {
  std::string path;  // within the folder, if the output is one
  std::string header;
  std::uint64_t bytes = 0;
  std::size_t first_tensor = 0;  // index into the layout's tensors
  std::size_t end_tensor = 0;
  std::vector<StoredTensor> parts;  // of those, matrix by matrix, with their offsets
};

struct Output {
  Recipe recipe;
  std::filesystem::path folder;  // empty for GGUF
  std::vector<TensorFile> files;
  SmallFiles small_files;    // by their paths, which are within the folder if there is one
  std::optional<Part> part;  // the share of the files that this machine writes
  bool is_projector = false;

  std::span<const TensorFile> own_files() const { return part.value_or(Part()).of(std::span(files)); }
  // The first part writes a folder's config, index and tokenizer.
  bool owns_small_files() const { return !part || part->number == 1; }
};

// `path` is the file or the folder. With `split_bytes` above zero, no file is larger, except one that holds a
// single tensor or only the metadata.
Output plan_output(Recipe recipe, const SideData& side, const Provenance& provenance,
                   const std::filesystem::path& path, std::uint64_t split_bytes);

// The most that headers and small files add to the tensors, whichever encodings a search then chooses for
// an output of `total_bytes`.
std::uint64_t bytes_beside_tensors(const Recipe& recipe, const SideData& side, const Provenance& provenance,
                                   std::uint64_t total_bytes, std::uint64_t split_bytes);

}  // namespace weigh
