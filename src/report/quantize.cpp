#include "report/quantize.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include "convert/write_gguf.h"
#include "core/error.h"
#include "model/profiles.h"
#include "recipe/gguf_metadata.h"
#include "report/json_output.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

void require_original_weights(const Source& source) {
  if (!source.files) {
    fail_usage("{} is a built-in profile and has no weights. Quantize {} instead.", source.label,
               find_profile(source.label)->repository);
  }
  if (source.model.checkpoint.format != Format::kSafetensors) {
    fail("{} is not safetensors. Quantize the original model instead.", source.label);
  }
}

fs::path output_path(const QuantizeRequest& request, const Source& source, const Target& target) {
  std::error_code ignored;
  fs::path path = request.output;
  if (!path.has_filename() || fs::is_directory(path, ignored)) {
    path /= fmt::format("{}-{}.gguf", short_name(source), target.name);
  }
  for (const WeightFile& file : source.model.checkpoint.files) {
    if (!file.source->is_remote() && fs::equivalent(path, file.source->name(), ignored)) {
      fail("{} is one of the model's own files. Choose another name with -o.", path.string());
    }
  }
  return path;
}

std::vector<NamedTally> types_of(const Recipe& recipe) {
  std::map<DType, Tally> tallies;
  for (std::size_t i = 0; i < recipe.types.size(); ++i) {
    Tally& tally = tallies[recipe.types[i]];
    tally.parameters += element_count(recipe.layout->tensors[i].view.shape);
    tally.bytes += recipe.tensor_bytes(i);
    tally.tensors += 1;
  }
  std::vector<NamedTally> rows;
  rows.reserve(tallies.size());
  for (const auto& [type, tally] : tallies) rows.push_back({std::string(dtype_name(type)), tally});
  std::ranges::stable_sort(rows, std::greater(), [](const NamedTally& row) { return row.tally.bytes; });
  return rows;
}

}  // namespace

QuantizeReport quantize(const QuantizeRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  const Target& target = find_target(request.target);
  const Source source = open_source(request.source);
  require_original_weights(source);
  const Model& model = source.model;
  const Recipe recipe = make_recipe(model, std::make_shared<const Layout>(gguf_layout(model)), target);
  const fs::path path = output_path(request, source, target);
  Metadata metadata =
      model_metadata(model, read_tokenizer(*source.files, source.folder, model.config), short_name(source));
  add_recipe_metadata(metadata, recipe);

  const std::uint64_t bytes = write_gguf(model, recipe, metadata, path, request.overwrite, request.run);
  const double bits = 8.0 * static_cast<double>(recipe.bytes()) / static_cast<double>(recipe.values());
  QuantizeReport report{source.label,
                        source.revision,
                        {{path, std::string(target.name), bytes, bits, types_of(recipe)}},
                        recipe.layout->dropped};
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.warnings = source.warnings;
  report.warnings.insert(report.warnings.end(), recipe.layout->warnings.begin(),
                         recipe.layout->warnings.end());
  return report;
}

std::string to_json(const QuantizeReport& report) {
  Json::Value root;
  root["source"] = report.source;
  root["revision"] = text_or_null(report.revision);
  root["seconds"] = report.seconds;
  root["outputs"] = json_list(report.outputs, [](const QuantizeOutput& output) {
    Json::Value object;
    object["path"] = output.path;
    object["target"] = output.target;
    object["bytes"] = json(output.bytes);
    object["bits_per_weight"] = output.bits_per_weight;
    object["types"] = tallies_json(output.types);
    return object;
  });
  root["dropped"] = json_list(report.dropped, [](const DroppedTensor& tensor) {
    Json::Value object;
    object["name"] = tensor.name;
    object["reason"] = tensor.reason;
    return object;
  });
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
