#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/write_gguf.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/metadata.h"
#include "io/output_file.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/gguf_files.h"
#include "recipe/gguf_metadata.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"
#include "recipe/targets.h"
#include "report/output_names.h"
#include "report/quantize.h"
#include "report/quantize_job.h"
#include "report/sizing.h"
#include "report/source.h"
#include "report/tuning.h"
#include "report/weights_source.h"
#include "search/allocation.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::string modelfile_text(const std::string& gguf_path) {
  const std::string name = fs::path(gguf_path).filename();
  if (contains(name, "\"") || printable(name) != name) {
    fail_usage("a Modelfile cannot name '{}'. Choose a name without quotes or control characters.", name);
  }
  return fmt::format("# Ollama takes the chat template and stop tokens from the file.\nFROM {0}./{1}{0}\n",
                     contains(name, " ") ? "\"" : "", name);
}

void write_files(QuantizeJob& job, const Source& weights, const Layout& layout, const Importance& importance,
                 std::span<const GgufFile> files) {
  const QuantizeRequest& request = job.request;
  make_output_folder(request);
  for (const QuantizeOutput& output : job.report.outputs) {
    const PlannedFile modelfile{output.modelfile,
                                modelfile_text(request.with_modelfile ? output.files[0].path : "").size()};
    if (request.with_modelfile) require_room_for({&modelfile, 1}, request.overwrite);
  }
  job.note_result(write_gguf_files(weights.model, layout, importance, files,
                                   {request.overwrite, weights.revision, request.run}));
  for (const QuantizeOutput& output : job.report.outputs) {
    if (request.with_modelfile)
      write_whole_file(output.modelfile, modelfile_text(output.files[0].path), request.overwrite);
  }
}

QuantizeOutput describe(const QuantizeRequest& request, const Recipe& recipe,
                        std::span<const GgufFile> files) {
  QuantizeOutput output{recipe.name()};
  for (const GgufFile& file : files)
    output.files.push_back({file.path, file.header.file_bytes, file.tensors});
  output.bits_per_weight = recipe.bits_per_weight();
  if (request.with_modelfile) output.modelfile = fs::path(files.front().path).replace_extension(".Modelfile");
  return output;
}

void check_parts(QuantizeJob& job, std::span<const GgufFile> files) {
  for (const GgufFile& file : files) {
    require_apart_from(job.source, file.path);
    if (job.request.split_bytes > 0 && file.header.file_bytes > job.request.split_bytes) {
      job.report.warnings.emplace_back(
          "Some parts exceed --split-size, since a tensor or the metadata cannot be cut. Choose a larger "
          "size to avoid that.");
    }
  }
}

SizingProblem sizing_problem(const QuantizeRequest& request, const Model& model, const Recipe& recipe,
                             const Metadata& metadata, std::span<const TypeOverride> overrides) {
  // For the name of the mix, which is not yet known, and for each part's own keys.
  constexpr std::uint64_t kSpareBytes = 64;
  constexpr std::uint64_t kPartBytes = 512;
  const std::uint64_t parts =
      request.split_bytes == 0 ? 0 : 2 + request.size.bytes.value_or(0) / request.split_bytes;
  return {model, *recipe.layout, gguf_menus(recipe, overrides),
          plan_gguf_files(recipe, metadata, "", 0).front().header.bytes.size() + kSpareBytes +
              parts * kPartBytes};
}

// general.file_type can only name one of llama.cpp's mixes, so it names the nearest in size.
Recipe mixed_recipe(const std::shared_ptr<const Layout>& layout, std::span<const Encoding> encodings) {
  Recipe recipe{find_target("F16"), layout};
  for (const Encoding& encoding : encodings) recipe.types.push_back(encoding.type);
  recipe.label = bits_label(recipe.bits_per_weight());
  double nearest = INFINITY;
  for (const std::string_view name :
       {"Q2_K", "Q3_K_S", "Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16"}) {
    const double distance =
        std::abs(make_recipe(layout, find_target(name)).bits_per_weight() - recipe.bits_per_weight());
    if (distance < nearest) recipe.target = find_target(name);
    nearest = std::min(nearest, distance);
  }
  return recipe;
}

// Whatever can be refused is, before minutes go into calibration.
void refuse_early(QuantizeJob& job, const std::shared_ptr<const Layout>& layout,
                  std::span<const Target> targets, const MixOptions& mix, const Metadata& metadata) {
  const QuantizeRequest& request = job.request;
  if (request.size.is_given())
    size_budget(sizing_problem(request, job.source.model, make_recipe(layout, targets.front(), mix), metadata,
                               mix.overrides),
                request.size, job.report.warnings);
  if (request.dry_run || !(request.size.is_given() || request.calibration.text)) return;
  make_output_folder(request);
  for (const Target& target : targets) {
    const PlannedFile file{output_path(request, job.source, request.size.is_given() ? "mix" : target.name)};
    require_room_for({&file, 1}, request.overwrite);
  }
}

}  // namespace

void quantize_to_gguf(QuantizeJob& job, std::span<const Target> targets) {
  const QuantizeRequest& request = job.request;
  QuantizeReport& report = job.report;
  MixOptions mix{.has_importance = !request.imatrix.empty() || request.calibration.text};
  for (const std::string& text : request.tensor_types) mix.overrides.push_back(parse_type_override(text));
  require_sound_config(job.source);
  auto layout = std::make_shared<const Layout>(gguf_layout(job.source.model));
  report.dropped = layout->dropped;
  report.keys = layout->keys;
  std::ranges::copy(layout->warnings, std::back_inserter(report.warnings));
  Metadata metadata =
      source_metadata(job.source, *layout, request.pre_tokenizer, !request.dry_run, report.warnings);
  refuse_early(job, layout, targets, mix, metadata);

  const Tuning tuning = job.tune(false);
  const Source& weights = tuning.local_copy() != nullptr ? *tuning.local_copy() : job.source;
  if (&weights != &job.source) layout = std::make_shared<const Layout>(gguf_layout(weights.model));
  const Importance importance = tuning.importance(weights.model, *layout, report.warnings);
  const Provenance provenance = job.provenance(tuning, importance);

  std::vector<GgufFile> files;
  for (const Target& target : targets) {
    Recipe recipe = make_recipe(layout, target, mix);
    add_recipe_metadata(metadata, recipe, provenance);
    if (job.saved || request.size.is_given()) {
      recipe = mixed_recipe(
          layout, job.choose(sizing_problem(request, weights.model, recipe, metadata, mix.overrides), tuning,
                             importance));
      add_recipe_metadata(metadata, recipe, provenance);
    }
    std::vector<Encoding> encodings(recipe.types.size());
    std::ranges::transform(recipe.types, encodings.begin(), [](DType type) { return Encoding{type}; });
    job.save(*layout, encodings, "gguf", tuning);
    const std::vector<GgufFile> parts = plan_gguf_files(
        recipe, metadata, output_path(request, job.source, recipe.name()), request.split_bytes);
    const std::span<const GgufFile> share = request.part.value_or(Part()).of(std::span(parts));
    if (!share.empty()) report.outputs.push_back(describe(request, recipe, share));
    std::ranges::copy(recipe.warnings, std::back_inserter(report.warnings));
    std::ranges::copy(share, std::back_inserter(files));
  }
  check_parts(job, files);
  require_convertible(weights.model, *layout, files);
  if (!request.dry_run) write_files(job, weights, *layout, importance, files);
}

}  // namespace weigh
