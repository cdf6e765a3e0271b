#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "convert/channel_scales.h"
#include "convert/importance.h"
#include "convert/write_folder.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/json_node.h"
#include "core/sizes.h"
#include "core/text.h"
#include "formats/checkpoint.h"
#include "formats/side_files.h"
#include "hub/locate.h"
#include "io/byte_source.h"
#include "io/file_set.h"
#include "io/memory_source.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/folder_config.h"
#include "recipe/folder_files.h"
#include "recipe/folder_layout.h"
#include "recipe/folder_recipe.h"
#include "recipe/gguf_metadata.h"
#include "recipe/layout.h"
#include "recipe/restored_layout.h"
#include "report/output_names.h"
#include "report/quantize.h"
#include "report/quantize_job.h"
#include "report/sizing.h"
#include "report/source.h"
#include "report/tuning.h"
#include "search/allocation.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

FolderOptions folder_options(const QuantizeRequest& request, const FolderTarget& target) {
  if (!request.tensor_types.empty() || request.with_modelfile)
    fail_usage("--tensor-type and --ollama are for GGUF. Leave them out for {}.", target.name);
  if (request.size.is_given() && target.method != Method::kMlx)
    fail_usage("{} has one width for all tensors. Only GGUF and MLX can be made to a size.", target.name);
  FolderOptions options{request.group};
  const bool is_grouped = target.usual_group > 0 || target.method == Method::kInt;
  const std::uint32_t most = target.method == Method::kMlx ? 128 : 4096;
  if (request.group > 0 && !is_grouped) fail_usage("{} has no groups. Leave out --group-size.", target.name);
  if (request.group > 0 &&
      (request.group < 32 || request.group > most || !std::has_single_bit(request.group)))
    fail_usage("{} takes groups of a power of two from 32 to {}. Change --group-size.", target.name, most);
  const std::string name = to_lower(trim(request.float_type));
  for (const DType type : {DType::kBF16, DType::kF16, DType::kF32}) {
    if (name == to_lower(dtype_name(type)) || name == torch_name(type) ||
        (type != DType::kBF16 && name == "fp" + to_lower(dtype_name(type)).substr(1)))
      options.type = type;
  }
  if (!name.empty() && !options.type)
    fail_usage("there is no --dtype '{}'. Choose from bf16, f16, f32.", request.float_type);
  return options;
}

// The folder itself, unless it is to hold several, or ends in a slash and holds other things already.
// What other parts have written so far must not change the answer.
fs::path folder_path(const QuantizeJob& job, const std::string& name) {
  const fs::path output = fs::path(job.request.output).lexically_normal();
  const bool is_parent = job.request.part ? fs::path(job.request.output).filename() == "."
                                          : !output.has_filename() && fs::is_directory(output) &&
                                                !fs::is_empty(output) && !is_written_by_weigh(output);
  if (output.empty() || output == "." || is_parent || job.request.targets.size() > 1)
    return (output / (base_name(job.source) + "-" + name)).lexically_normal();
  return output.has_filename() ? output : output.parent_path();
}

// Where the config and tokenizer come from.
struct Companions {
  std::shared_ptr<FileSet> files;
  std::string folder;
  JsonNode config;
};

Companions find_companions(const QuantizeJob& job, const FolderTarget& target) {
  const Source& source = job.source;
  if (source.model.checkpoint.format != Format::kGguf) {
    if (target.method != Method::kPlain) require_sound_config(source);
    if (!source.model.config.root && target.method != Method::kPlain)
      fail("{} has no config.json, which loaders need. Put it beside the weights.", source.label);
    return {source.files, source.folder, source.model.config.root};
  }
  if (target.method != Method::kPlain)
    fail_usage("a GGUF cannot become {} at once. Write --to safetensors first, or start from the original.",
               target.name);
  if (job.request.original.empty())
    fail_usage(
        "a GGUF lacks the config and tokenizer files that a folder needs. Name the model that it was made "
        "from with --original.");
  const Location location = locate(job.request.original, "", job.request.source.network);
  const std::string folder = folder_of(location.file);
  const JsonNode config = read_json(open_whole(*location.files, {folder + "config.json"}).front());
  if (!config) fail("{} has no config.json. Name the original model's folder or repository.", location.label);
  return {location.files, folder, config};
}

// Beside the tokenizer's, the licence and any code that the config names.
std::map<std::string, SourcePtr> unchanged_files(const Companions& companions) {
  std::vector<std::string> paths = side_file_paths(*companions.files, companions.folder);
  for (const FileEntry& file : companions.files->list().value_or(std::vector<FileEntry>())) {
    if (folder_of(file.path) != companions.folder) continue;
    const std::string name = to_upper(file.path.substr(companions.folder.size()));
    const bool is_code = name.ends_with(".PY") && companions.config["auto_map"];
    if (is_code || name.starts_with("LICENSE") || name.starts_with("NOTICE") || name.ends_with(".TIKTOKEN") ||
        name == "TEKKEN.JSON")
      paths.push_back(file.path);
  }
  const std::vector<SourcePtr> sources = open_whole(*companions.files, paths);
  std::map<std::string, SourcePtr> files;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (sources[i]) files[paths[i].substr(companions.folder.size())] = sources[i];
  }
  for (const char* outdated : {"config.json", "hf_quant_config.json", "quantize_config.json"})
    files.erase(outdated);
  return files;
}

std::string model_card(const Provenance& provenance, const std::string& name, const FolderRecipe& recipe) {
  // In an indented block, a name cannot act as markup.
  return fmt::format(
      "---\n{}{}---\n\nWritten by weigh.\n\n    source:   {}\n    revision: {}\n    recipe:   {}{}{}\n",
      kCardMark, recipe.target.runtime == Runtime::kMlx ? "library_name: mlx\n" : "",
      printable(provenance.source),
      provenance.revision.empty() ? "not recorded" : printable(provenance.revision), name,
      recipe.usual.group > 0 ? fmt::format(" --group-size {}", recipe.usual.group) : "",
      printable(provenance.options));
}

FolderPlan plan_folder(const QuantizeJob& job, const FolderRecipe& recipe, const JsonNode& config,
                       const std::string& name, const Provenance& provenance,
                       std::map<std::string, SourcePtr> files) {
  FolderPlan plan{folder_path(job, name), plan_shards(recipe, job.request.split_bytes), std::move(files)};
  const auto add = [&](const std::string& file, std::string text) {
    plan.small_files[file] = memory_source(file, std::move(text));
  };
  if (config) add("config.json", folder_config(config, recipe));
  add("model.safetensors.index.json", shard_index_text(plan.shards));
  add("README.md", model_card(provenance, name, recipe));
  return plan;
}

// With the widest mix, whose header and config are the longest.
std::uint64_t bytes_beside_tensors(const QuantizeJob& job, FolderRecipe recipe, const JsonNode& config,
                                   const std::map<std::string, SourcePtr>& files) {
  for (Encoding& encoding : recipe.encodings)
    encoding.bits = encoding.method == Method::kMlx ? 8 : encoding.bits;
  recipe.usual.bits = 4;
  const FolderPlan plan = plan_folder(job, recipe, config, "", {}, files);
  std::uint64_t bytes = kKiB;
  for (const Shard& shard : plan.shards) bytes += shard.header.size();
  for (const auto& [name, file] : plan.small_files) bytes += file->size();
  return bytes;
}

double bits_per_weight(const FolderRecipe& recipe, std::uint64_t values) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) bytes += recipe.tensor_bytes(i);
  return 8 * static_cast<double>(bytes) / static_cast<double>(std::max<std::uint64_t>(values, 1));
}

void require_writable(const QuantizeJob& job, const FolderRecipe& recipe) {
  const Layout& layout = *recipe.layout;
  if (const std::string& obstacle = recipe.any_obstacle(); !obstacle.empty())
    fail("{} cannot become {}: {}. Choose another target{}.", job.source.label, recipe.target.name, obstacle,
         layout.obstacle.empty() && job.request.group > 0 ? " or --group-size" : "");
  for (std::size_t i = 0; i < layout.tensors.size(); ++i)
    require_convertible(job.source.model, layout.tensors[i], recipe.encodings[i]);
  const fs::path path = folder_path(job, std::string(recipe.target.name));
  require_folder_apart_from(job.source, path);
  if (!job.request.dry_run && !job.request.part &&
      !(job.request.size.is_given() && job.request.output.empty()))
    require_free_for_folder(path, job.request.overwrite);
}

// The first part also writes the config, index and tokenizer.
FolderPlan share_of(const FolderPlan& plan, Part part) {
  const std::span<const Shard> shards = part.of(std::span(plan.shards));
  FolderPlan share{plan.path, {shards.begin(), shards.end()}};
  if (part.number == 1) share.small_files = plan.small_files;
  return share;
}

}  // namespace

void quantize_to_folder(QuantizeJob& job, const FolderTarget& target) {
  const QuantizeRequest& request = job.request;
  const Model& model = job.source.model;
  const FolderOptions options = folder_options(request, target);
  const Companions companions = find_companions(job, target);
  const auto layout =
      std::make_shared<Layout>(model.checkpoint.format == Format::kGguf
                                   ? restored_layout(model, companions.config)
                                   : folder_layout(model, target.runtime, target.method != Method::kPlain));
  FolderRecipe recipe = make_folder_recipe(model, layout, target, options);
  require_writable(job, recipe);
  std::ranges::copy(layout->warnings, std::back_inserter(job.report.warnings));
  job.report.dropped = layout->dropped;
  const std::map<std::string, SourcePtr> files = unchanged_files(companions);
  const SizingProblem problem{
      model, *layout, mlx_menus(recipe),
      request.size.bytes ? bytes_beside_tensors(job, recipe, companions.config, files) : 0};
  if (request.size.is_given()) size_budget(problem, request.size, job.report.warnings);

  const Tuning tuning = job.tune(target.needs_calibration());
  const Importance importance = tuning.importance(model, *layout, job.report.warnings);
  std::string name(target.name);
  if (job.saved || request.size.is_given()) {
    const std::vector<Encoding> usual =
        std::exchange(recipe.encodings, job.choose(problem, tuning, importance));
    if (recipe.encodings != usual) name = "mlx-" + bits_label(bits_per_weight(recipe, problem.values()));
  }
  if (target.method == Method::kAwq && tuning.calibration() != nullptr) {
    if (const std::size_t unscaled = fold_channel_scales(model, *layout, importance, recipe.encodings);
        unscaled > 0)
      job.report.warnings.push_back(
          fmt::format("{} matrices or stacks of experts have no layer before them to fold channel scales "
                      "into. They get error feedback alone.",
                      unscaled));
  }
  job.save(*layout, recipe.encodings, target.name, tuning);

  const FolderPlan plan =
      plan_folder(job, recipe, companions.config, name, job.provenance(tuning, importance), files);
  const FolderPlan share = share_of(plan, request.part.value_or(Part()));
  if (share.shards.empty()) return;
  QuantizeOutput& output = job.report.outputs.emplace_back(QuantizeOutput{
      .target = name, .bits_per_weight = bits_per_weight(recipe, problem.values()), .folder = plan.path});
  for (const Shard& shard : share.shards)
    output.files.push_back({plan.path / shard.name, shard.file_bytes, shard.parts});
  for (const auto& [file, source] : share.small_files)
    output.files.push_back({plan.path / file, source->size()});
  if (request.dry_run) return;
  if (!request.part) require_free_for_folder(plan.path, request.overwrite);
  const WriteOptions writing{request.overwrite, job.source.revision, request.run};
  job.note_result(request.part ? write_share(model, recipe, importance, plan, share, writing)
                               : write_folder(model, recipe, importance, plan, writing));
}

}  // namespace weigh
