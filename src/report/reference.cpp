#include "report/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "convert/importance.h"
#include "convert/source_fingerprint.h"
#include "convert/write_gguf.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "eval/engine.h"
#include "eval/store.h"
#include "fit/devices.h"
#include "fit/plan.h"
#include "fit/quants.h"
#include "formats/checkpoint.h"
#include "formats/metadata.h"
#include "io/output_file.h"
#include "recipe/gguf_files.h"
#include "recipe/gguf_metadata.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"
#include "recipe/targets.h"
#include "report/source.h"
#include "report/weights_source.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

bool is_gguf(const Source& source) { return source.model.checkpoint.format == Format::kGguf; }

bool is_local(const Source& source) { return !source.model.checkpoint.files.front().source->is_remote(); }

std::string identity_of(const Source& source) {
  const std::string& name = source.model.checkpoint.files.front().source->name();
  std::error_code ignored;
  // Where nothing tells of a change, no two runs are taken for the same.
  const std::uint64_t content = source_fingerprint(source.model, source.revision)
                                    .value_or(std::chrono::system_clock::now().time_since_epoch().count());
  return make_key({source.revision.empty() && is_local(source) ? fs::weakly_canonical(name, ignored).string()
                                                               : source.label,
                   std::to_string(content)});
}

// F16 is nearer to any other type than BF16 is, and released weights are within its range.
const Target& target_for(const Source& source, bool is_reduced) {
  const QuantWeights stored = stored_weights(source.model);
  return find_target(is_reduced ? "Q8_0" : stored.quant == "BF16" ? "BF16" : "F16");
}

fs::path decode_into_cache(const Source& source, const ReferenceRequest& request,
                           std::vector<std::string>& warnings) {
  const auto layout = std::make_shared<const Layout>(gguf_layout(source.model));
  std::ranges::copy(layout->warnings, std::back_inserter(warnings));
  Recipe recipe = make_recipe(layout, target_for(source, request.is_reduced));
  Metadata metadata = source_metadata(source, *layout, request.pre_tokenizer, true, warnings);
  if (is_gguf(source) && !request.is_reduced) {
    for (std::size_t i = 0; i < recipe.types.size(); ++i)
      recipe.types[i] =
          source.model.checkpoint
              .tensors[source.model.weights[layout->tensors[i].view.pieces.front().weight].tensor]
              .type;
  } else {
    add_recipe_metadata(metadata, recipe, {short_name(source), source.revision});
  }
  std::vector<GgufFile> files = plan_gguf_files(recipe, metadata, "", 0);
  // The header holds the tokenizer and the template, which may change apart from the weights.
  fs::path path =
      shelf_path(kModelShelf) / (make_key({identity_of(source), files.front().header.bytes}) + ".gguf");
  if (is_present(path)) return path;
  files.front().path = path;
  require_convertible(source.model, *layout, files);
  request.monitor.begin(fmt::format("putting {} into the cache as a GGUF of {}", source.label,
                                    format_bytes(files.front().header.file_bytes)));
  make_folder(path.parent_path());
  write_gguf_files(source.model, *layout, Importance(source.model, *layout, std::nullopt), files,
                   {true, source.revision, request.run});
  return path;
}

}  // namespace

Reference make_reference(const Source& source, const ReferenceRequest& request,
                         std::vector<std::string>& warnings) {
  const bool is_ready = is_gguf(source) && is_local(source) && !request.is_reduced;
  const fs::path path = is_ready ? fs::path(source.model.checkpoint.files.front().source->name())
                                 : decode_into_cache(source, request, warnings);
  Source gguf = open_weights({fs::absolute(path)});
  Runnable runnable{source.label, fs::absolute(path), is_ready ? identity_of(source) : path.stem().string(),
                    stored_weights(gguf.model), gguf.model.architecture};
  return {std::move(gguf), std::move(runnable), !is_gguf(source)};
}

std::uint64_t reference_bytes(const Source& source, bool is_reduced) {
  if (is_gguf(source) && !is_reduced) return stored_weights(source.model).bytes;
  return make_recipe(std::make_shared<const Layout>(gguf_layout(source.model)),
                     target_for(source, is_reduced))
      .bytes();
}

void require_room_to_run(const Source& source, bool is_reduced) {
  const Device device = detect_device();
  const std::uint64_t memory =
      system_memory_bytes() + (device.kind == MemoryKind::kCard ? device.usable_bytes() : 0);
  const auto fits = [&](bool as_q8) {
    return verdict_for(reference_bytes(source, as_q8), memory) == Verdict::kYes;
  };
  if (fits(is_reduced)) return;
  fail("running {} takes {}, and this machine has {} of memory. {}", source.label,
       format_binary_bytes(reference_bytes(source, is_reduced)), format_binary_bytes(memory),
       fits(true) ? fmt::format("Add --baseline Q8_0 to measure against that instead, which takes {}.",
                                format_binary_bytes(reference_bytes(source, true)))
                  : "Even --baseline Q8_0 would not fit: use a larger machine, or `weigh fit` and `weigh "
                    "quantize --to`.");
}

bool is_reduced_baseline(std::string_view name) {
  const std::string wanted = to_upper(trim(name));
  if (!wanted.empty() && wanted != "Q8_0" && wanted != "ORIGINAL")
    fail_usage("there is no baseline '{}'. Choose original or Q8_0.", name);
  return wanted == "Q8_0";
}

}  // namespace weigh
