// What headers say: the stored tensors of one set of weights, whatever its format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/json_node.h"
#include "base/core/sizes.h"
#include "base/io/byte_source.h"
#include "read/formats/metadata.h"
#include "read/formats/stored_tensor.h"

namespace weigh {

// The largest released models have a 60 MB index and 500,000 tensors.
inline constexpr std::uint64_t kMaxHeaderBytes = 256 * kMiB;
inline constexpr std::uint64_t kMaxTensors = 4'000'000;
inline constexpr std::uint64_t kMaxRank = 16;

struct WeightFile {
  std::string path;  // within the model's folder
  SourcePtr source;
  std::uint64_t header_bytes = 0;  // as the format counts it
  std::uint64_t data_offset = 0;   // the position that the format's own offsets count from
};

// One of the alternative sets of weights in a folder or repository.
struct WeightSet {
  std::string name;  // what picks it after a colon: "Q4_K_M", "fp16", "unet"
  std::string path;  // of its index or first file
  std::uint64_t file_count = 0;
  std::uint64_t file_bytes = 0;  // zero when the server gives no listing
  bool is_companion = false;     // a projector, draft head or importance matrix: no alternative to the model
};

// Readers have checked that names are unique and that every tensor lies inside its file.
struct Checkpoint {
  Format format = Format::kSafetensors;
  std::vector<WeightFile> files;
  std::vector<StoredTensor> tensors;
  Metadata metadata;  // of the first file
  JsonNode config;    // the config.json beside the weights, if any
  std::vector<std::string> warnings;

  JsonNode quantization;                 // hf_quant_config.json or quantize_config.json, if there is one
  bool is_big_endian = false;            // of the tensor data
  std::map<std::string, Shape> strides;  // in values, by name, of the strided tensors
  WeightSet set;                         // the one that was read
  std::vector<WeightSet> other_sets;
  std::vector<std::string> index_faults;  // where the index and the shards disagree
};

// Moves the files and tensors of `part`, which holds one file, to the end of `whole`.
void append_shard(Checkpoint& whole, Checkpoint part);

// Throws if two tensors share a name.
void require_unique_names(const Checkpoint& checkpoint);

}  // namespace weigh
