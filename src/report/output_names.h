// Where quantize puts its files.
#pragma once

#include <string>
#include <string_view>

#include "recipe/targets.h"
#include "report/quantize.h"
#include "report/source.h"

namespace weigh {

// Without the type that a source's name may end in: "Qwen3-8B" for "Qwen3-8B-BF16.gguf".
std::string base_name(const Source& source);

std::string output_path(const QuantizeRequest& request, const Source& source, std::string_view target);

// Creates the folder that the request names as its output, if it does name one.
void make_output_folder(const QuantizeRequest& request);

// Throws if an output has the name of an input or of another output.
void require_distinct_files(const QuantizeRequest& request);

// Throws if writing `path` would replace one of the source's own files.
void require_apart_from(const Source& source, const std::string& path);
// The same for a folder that gets files of the same names.
void require_folder_apart_from(const Source& source, const std::string& folder);

}  // namespace weigh
