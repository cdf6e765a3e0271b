#include "report/output_names.h"

#include <fmt/format.h>

#include <filesystem>
#include <string_view>

#include "core/error.h"
#include "core/text.h"
#include "formats/checkpoint.h"
#include "io/output_file.h"
#include "model/profiles.h"
#include "report/source.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

bool names_folder(const QuantizeRequest& request) {
  std::error_code ignored;
  const fs::path path = request.output;
  return !path.has_filename() || fs::is_directory(path, ignored) ||
         (request.targets.size() > 1 && path.extension() != ".gguf");
}

}  // namespace

std::string base_name(const Source& source) {
  std::string name = short_name(source);
  for (const Target& target : all_targets()) {
    const std::size_t stem = name.size() - target.name.size() - 1;
    if (name.size() > target.name.size() + 1 && to_upper(name).ends_with(target.name) &&
        contains("-._", name.substr(stem, 1))) {
      return name.substr(0, stem);
    }
  }
  return name;
}

std::string output_path(const QuantizeRequest& request, const Source& source, std::string_view target) {
  fs::path path = request.output;
  if (names_folder(request)) return path / fmt::format("{}-{}.gguf", base_name(source), target);
  if (request.targets.size() > 1)
    path.replace_filename(fmt::format("{}-{}.gguf", path.stem().string(), target));
  return path;
}

QuantPlace place_of(const Source& source, const QuantWeights& weights, Runtime runtime) {
  const std::string name = source.files ? source.label : std::string(find_profile(source.label)->repository);
  const bool is_gguf = runtime == Runtime::kLlamaCpp;
  if (weights.is_stored && is_gguf && !source.revision.empty()) {
    const std::string& folder = source.files->name();
    return {name, folder.substr(0, folder.find('/', folder.find('/') + 1)) + ":" + weights.quant, true};
  }
  if (weights.is_stored) return {name, weights.path};
  if (!is_gguf && weights.quant == "BF16") return {name, name};
  return {name, fmt::format("{}-{}{}", base_name({.label = name}), weights.quant, is_gguf ? ".gguf" : ""),
          false, true};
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
