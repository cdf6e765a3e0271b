#include "report/quantize.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "convert/write_gguf.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "hub/locate.h"
#include "model/pre_tokenizer.h"
#include "recipe/gguf_metadata.h"
#include "report/output_names.h"
#include "report/weights_source.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

void append(std::vector<std::string>& warnings, const std::vector<std::string>& more) {
  for (const std::string& warning : more) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

std::vector<Target> requested_targets(const QuantizeRequest& request) {
  std::vector<Target> targets;
  for (const std::string& name : request.targets) {
    const Target& target = find_target(name);
    if (std::ranges::count(targets, target.name, &Target::name) > 0)
      fail_usage("{} is asked for twice. Name it once.", target.name);
    if (!target.is_written)
      fail_usage(
          "weigh sizes {} but does not write it. Write BF16, and give that to llama-quantize with an "
          "imatrix.",
          target.name);
    targets.push_back(target);
  }
  if (targets.empty()) fail_usage("no target is given. Add one, such as --to Q4_K_M.");
  if (request.run.memory_bytes < kLeastMemoryBytes) {
    fail_usage("--memory is too small. Give at least {}.", format_binary_bytes(kLeastMemoryBytes));
  }
  if (request.with_modelfile && request.split_bytes > 0) {
    fail_usage("Ollama does not load split GGUF files. Leave out --split-size or --ollama.");
  }
  if (!request.pre_tokenizer.empty()) require_known_pre_tokenizer(request.pre_tokenizer);
  return targets;
}

std::optional<Imatrix> open_imatrix(const QuantizeRequest& request) {
  if (request.imatrix.empty()) return std::nullopt;
  const Location location = locate(request.imatrix, "", request.source.network);
  const FileRequest file{location.file, 64};
  const SourcePtr source = location.file.empty() ? nullptr : location.files->open({&file, 1}).front();
  if (!source) fail("--imatrix {} is not a file. Name the file that llama-imatrix wrote.", request.imatrix);
  return read_imatrix(source);
}

Provenance provenance_of(const QuantizeRequest& request, const Source& source, const Importance& importance) {
  // A local path would give away the maker's machine.
  const bool is_public =
      !source.revision.empty() || source.model.checkpoint.files.front().source->is_remote();
  Provenance provenance{is_public ? source.label : short_name(source), source.revision};
  if (importance.measured()) {
    provenance.imatrix = &*importance.measured();
    provenance.options +=
        " --imatrix " + shell_quote(fs::path(provenance.imatrix->source->name()).filename().string());
  }
  for (const std::string& text : request.tensor_types)
    provenance.options += " --tensor-type " + shell_quote(text);
  if (!request.adapter.empty())
    provenance.options += " --lora " + shell_quote(short_name({.label = request.adapter}));
  if (!request.pre_tokenizer.empty()) provenance.options += " --pre-tokenizer " + request.pre_tokenizer;
  return provenance;
}

Metadata shared_metadata(const QuantizeRequest& request, const Source& source, const Layout& layout,
                         QuantizeReport& report) {
  const Model& model = source.model;
  if (model.checkpoint.format == Format::kGguf) {
    Metadata metadata = inherited_metadata(model);
    if (!request.pre_tokenizer.empty())
      metadata.set("tokenizer.ggml.pre", MetadataValue::string(request.pre_tokenizer));
    return metadata;
  }
  Tokenizer tokenizer = read_tokenizer(*source.files, source.folder, model.config, request.pre_tokenizer);
  if (tokenizer.tokens.empty()) {
    if (!request.dry_run)
      fail("{} has no tokenizer.json or tokenizer.model. Copy it from the model that this one was made from.",
           source.label);
    report.warnings.push_back(fmt::format(
        "{} has no tokenizer, so the size leaves it out. Writing the file will need one.", source.label));
  }
  return model_metadata(model, layout, std::move(tokenizer), base_name(source), report.warnings);
}

std::string modelfile_text(const std::string& gguf_path) {
  const std::string name = fs::path(gguf_path).filename();
  if (contains(name, "\"") || printable(name) != name) {
    fail_usage("a Modelfile cannot name '{}'. Choose a name without quotes or control characters.", name);
  }
  return fmt::format("# Ollama takes the chat template and stop tokens from the file.\nFROM {0}./{1}{0}\n",
                     contains(name, " ") ? "\"" : "", name);
}

void write_files(const QuantizeRequest& request, const Source& source, const Layout& layout,
                 const Importance& importance, std::span<const GgufFile> files, QuantizeReport& report) {
  make_output_folder(request);
  for (const QuantizeOutput& output : report.outputs) {
    const PlannedFile modelfile{output.modelfile,
                                modelfile_text(request.with_modelfile ? output.files[0].path : "").size()};
    if (request.with_modelfile) require_room_for({&modelfile, 1}, request.overwrite);
  }
  const WriteResult result = write_gguf_files(source.model, layout, importance, files,
                                              {request.overwrite, source.revision, request.run});
  std::uint64_t values = 0;
  for (const OutputTensor& tensor : layout.tensors) values += element_count(tensor.view.shape);
  report.resumed_share =
      static_cast<double>(result.resumed_values) / static_cast<double>(std::max<std::uint64_t>(values, 1));
  if (result.replaced_other_work) {
    report.warnings.emplace_back(
        "The source or the options differ from those of an unfinished run. Its work was not used.");
  }
  for (const QuantizeOutput& output : report.outputs) {
    if (request.with_modelfile)
      write_whole_file(output.modelfile, modelfile_text(output.files[0].path), request.overwrite);
  }
}

QuantizeOutput describe(const QuantizeRequest& request, const Recipe& recipe,
                        std::span<const GgufFile> files) {
  QuantizeOutput output{std::string(recipe.target.name)};
  for (const GgufFile& file : files)
    output.files.push_back({file.path, file.header.file_bytes, file.tensors});
  output.bits_per_weight = recipe.bits_per_weight();
  if (request.with_modelfile) output.modelfile = fs::path(files.front().path).replace_extension(".Modelfile");
  return output;
}

void check_parts(const QuantizeRequest& request, const Source& source, std::span<const GgufFile> files,
                 QuantizeReport& report) {
  for (const GgufFile& file : files) {
    require_apart_from(source, file.path);
    if (request.split_bytes > 0 && file.header.file_bytes > request.split_bytes) {
      append(report.warnings, {"Some parts exceed --split-size, since a tensor or the metadata cannot be "
                               "cut. Choose a larger size to avoid that."});
    }
  }
}

}  // namespace

QuantizeReport quantize(const QuantizeRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Target> targets = requested_targets(request);
  MixOptions mix{.has_importance = !request.imatrix.empty()};
  for (const std::string& text : request.tensor_types) mix.overrides.push_back(parse_type_override(text));
  const Source source = open_weights(
      request.source, {request.adapter, request.keeps_source && !request.dry_run, request.on_download});
  const auto layout = std::make_shared<const Layout>(gguf_layout(source.model));
  const Importance importance(source.model, *layout, open_imatrix(request));

  QuantizeReport report{source.label, source.revision, request.dry_run, {}, layout->dropped};
  append(report.warnings, source.warnings);
  append(report.warnings, layout->warnings);
  append(report.warnings, importance.warnings());
  if (is_quantized(source.model) && std::ranges::any_of(targets, is_block_quantized, &Target::base)) {
    report.warnings.push_back(
        fmt::format("{} is quantized already, and quantizing it again compounds the loss. Start from its "
                    "16-bit weights if they exist.",
                    source.label));
  }
  Metadata metadata = shared_metadata(request, source, *layout, report);
  report.keys = layout->keys;
  std::vector<GgufFile> files;
  for (const Target& target : targets) {
    const Recipe recipe = make_recipe(layout, target, mix);
    add_recipe_metadata(metadata, recipe, provenance_of(request, source, importance));
    std::vector<GgufFile> parts =
        plan_gguf_files(recipe, metadata, output_path(request, source, target), request.split_bytes);
    report.outputs.push_back(describe(request, recipe, parts));
    append(report.warnings, recipe.warnings);
    std::ranges::move(parts, std::back_inserter(files));
  }
  check_parts(request, source, files, report);
  require_convertible(source.model, *layout, files);
  if (!request.dry_run) write_files(request, source, *layout, importance, files, report);
  report.transfer = source.files->transfer();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace weigh
