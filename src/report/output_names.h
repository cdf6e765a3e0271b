// Where quantize puts its files.
#pragma once

#include <string>
#include <string_view>

#include "fit/quants.h"
#include "recipe/targets.h"
#include "report/quantize.h"
#include "report/source.h"

namespace weigh {

// Without the type that a source's name may end in: "Qwen3-8B" for "Qwen3-8B-BF16.gguf".
std::string base_name(const Source& source);

std::string output_path(const QuantizeRequest& request, const Source& source, std::string_view target);

// Where the commands that fit and the page suggest find a quant.
struct QuantPlace {
  std::string source;        // as `weigh quantize` takes it
  std::string path;          // that is served
  bool is_on_hub = false;    // `path` is "owner/name:quant", for llama-server's -hf
  bool is_to_write = false;  // `path` does not exist until the quant is written
};
QuantPlace place_of(const Source& source, const QuantWeights& weights, Runtime runtime);

// Creates the folder that the request names as its output, if it does name one.
void make_output_folder(const QuantizeRequest& request);

// Throws if an output has the name of an input or of another output.
void require_distinct_files(const QuantizeRequest& request);

// Throws if writing `path` would replace one of the source's own files.
void require_apart_from(const Source& source, const std::string& path);
// The same for a folder that gets files of the same names.
void require_folder_apart_from(const Source& source, const std::string& folder);

}  // namespace weigh
