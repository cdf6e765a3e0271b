// Chooses the encoding of each tensor in a folder of safetensors, for vLLM, transformers and MLX.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/core/dtype.h"
#include "plan/recipe/folder_layout.h"
#include "plan/recipe/recipe.h"
#include "read/model/model.h"

namespace weigh {

struct FolderOptions {
  std::uint32_t group = 0;    // zero takes the usual size, or the largest below it that divides every row
  std::optional<DType> type;  // of what is not quantized; by default the source's, or BF16
  std::vector<TypeOverride> overrides;
  bool packs_short_blocks = false;  // of FP8, which transformers misreads
};

Recipe make_folder_recipe(const Model& model, std::shared_ptr<const Layout> layout, const Target& target,
                          const FolderOptions& options = {});

}  // namespace weigh
