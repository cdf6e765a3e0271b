// What quantize's two kinds of output share. For this layer's source files only.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/write_gguf.h"
#include "recipe/encoding.h"
#include "recipe/folder_recipe.h"
#include "recipe/gguf_metadata.h"
#include "recipe/layout.h"
#include "recipe/saved_recipe.h"
#include "recipe/targets.h"
#include "report/quantize.h"
#include "report/sizing.h"
#include "report/source.h"
#include "report/tuning.h"

namespace weigh {

struct QuantizeJob {
  const QuantizeRequest& request;
  Source source;
  std::optional<SavedRecipe> saved;
  QuantizeReport report;

  // Calibrates if that was asked for, or if `is_needed`, and nothing says otherwise.
  Tuning tune(bool is_needed);
  // From the size or the saved recipe; empty if neither was given.
  std::vector<Encoding> choose(const SizingProblem& problem, const Tuning& tuning,
                               const Importance& importance);
  // Writes --save-recipe's file, if it was asked for.
  void save(const Layout& layout, std::span<const Encoding> encodings, std::string_view target,
            const Tuning& tuning) const;
  void note_result(const WriteResult& result);
  // The options beside the target that change the bytes, as they are typed.
  Provenance provenance(const Tuning& tuning, const Importance& importance) const;
};

void quantize_to_gguf(QuantizeJob& job, std::span<const Target> targets);
void quantize_to_folder(QuantizeJob& job, const FolderTarget& target);

}  // namespace weigh
