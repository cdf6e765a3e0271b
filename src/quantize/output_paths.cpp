#include "quantize/output_paths.h"

#include <fmt/format.h>

#include <filesystem>

#include "convert/output_folder.h"
#include "core/error.h"
#include "io/output_file.h"
#include "recipe/names.h"
#include "source/source.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

bool names_folder(const QuantizeRequest& request) {
  std::error_code ignored;
  const fs::path path = request.output;
  return !path.has_filename() || fs::is_directory(path, ignored) ||
         (request.targets.size() > 1 && path.extension() != ".gguf");
}

fs::path gguf_path(const QuantizeRequest& request, const Source& source, const std::string& name) {
  fs::path path = request.output;
  if (names_folder(request)) return path / fmt::format("{}-{}.gguf", base_name(source), name);
  if (request.targets.size() > 1)
    path.replace_filename(fmt::format("{}-{}.gguf", path.stem().string(), name));
  return path;
}

// The folder itself, unless it is to hold several, or ends in a slash and holds other things already.
// What other parts have written so far must not change the answer.
fs::path folder_path(const QuantizeRequest& request, const Source& source, const std::string& name) {
  const fs::path output = fs::path(request.output).lexically_normal();
  const bool is_parent = request.part ? fs::path(request.output).filename() == "."
                                      : !output.has_filename() && fs::is_directory(output) &&
                                            !fs::is_empty(output) && !is_written_by_weigh(output);
  if (output.empty() || output == "." || is_parent || request.targets.size() > 1)
    return (output / (base_name(source) + "-" + name)).lexically_normal();
  return output.has_filename() ? output : output.parent_path();
}

}  // namespace

fs::path output_path(const QuantizeRequest& request, const Source& source, const Target& target,
                     const std::string& name) {
  return target.is_folder() ? folder_path(request, source, name) : gguf_path(request, source, name);
}

void make_output_folder(const QuantizeRequest& request) {
  if (!request.output.empty() && names_folder(request)) make_folder(request.output);
}

void require_distinct_files(const QuantizeRequest& request) {
  const auto require_two = [](const std::string& a, const std::string& b) {
    if (!a.empty() && !b.empty() &&
        fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b)))
      fail_usage("{} is named for two files, and one would replace the other. Choose another name.", a);
  };
  for (const std::string& other : {request.imatrix, request.calibration.text.value_or("")}) {
    require_two(request.output, other);
    require_two(request.recipe_output, other);
  }
  require_two(request.output, request.recipe);
  require_two(request.output, request.recipe_output);
}

}  // namespace weigh
