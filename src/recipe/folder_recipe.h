// The targets that are folders of safetensors, for vLLM, transformers and MLX.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"
#include "formats/checkpoint.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/folder_layout.h"
#include "recipe/layout.h"

namespace weigh {

struct FolderTarget {
  std::string_view name;
  Runtime runtime;
  Method method;
  std::uint8_t bits;
  std::uint32_t usual_group;
  bool is_common = true;  // shown by default in `fit`

  bool needs_calibration() const { return method == Method::kGptq || method == Method::kAwq; }
};

// From the most precise to the least.
std::span<const FolderTarget> all_folder_targets();
// In any letter case. Null when there is none.
const FolderTarget* find_folder_target(std::string_view name);

struct FolderOptions {
  std::uint32_t group = 0;    // zero takes the usual size, or the largest below it that divides every row
  std::optional<DType> type;  // of what is not quantized; by default the source's, or BF16
};

struct FolderRecipe {
  FolderTarget target;
  std::shared_ptr<const Layout> layout;
  std::vector<Encoding> encodings;  // one for each of the layout's tensors
  Encoding usual;                   // of the matrices, unless a search chose others
  std::string obstacle;             // why it can be sized but not written; empty if it can be

  const std::string& any_obstacle() const { return layout->obstacle.empty() ? obstacle : layout->obstacle; }
  // A stack whose name holds "{}" is stored as one numbered weight for each of its matrices.
  std::vector<StoredTensor> parts(std::size_t index, std::uint64_t matrix = 0) const;
  std::uint64_t stored_matrices(std::size_t index) const;
  std::uint64_t tensor_bytes(std::size_t index) const;
};

FolderRecipe make_folder_recipe(const Model& model, std::shared_ptr<const Layout> layout,
                                const FolderTarget& target, const FolderOptions& options = {});

}  // namespace weigh
