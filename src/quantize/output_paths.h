// Where quantize puts its files.
#pragma once

#include <filesystem>
#include <string>

#include "quantize/request.h"
#include "recipe/targets.h"
#include "source/source.h"

namespace weigh {

// The file or folder of an output of `target` whose recipe is called `name`.
std::filesystem::path output_path(const QuantizeRequest& request, const Source& source, const Target& target,
                                  const std::string& name);

// Creates the folder that the request names for its GGUF files, if it does name one.
void make_output_folder(const QuantizeRequest& request);

// Throws if an output has the name of an input or of another output.
void require_distinct_files(const QuantizeRequest& request);

}  // namespace weigh
