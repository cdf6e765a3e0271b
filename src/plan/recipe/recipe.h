// A conversion as a list. `fit` sums the very list that `convert` runs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/dtype.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/overrides.h"
#include "plan/recipe/targets.h"
#include "read/formats/checkpoint.h"

namespace weigh {

struct MixOptions {
  bool has_importance = false;
  std::vector<TypeOverride> overrides;  // the first that matches wins
};

// How each tensor of a layout is stored, for a target of any kind.
struct Recipe {
  Target target;
  std::shared_ptr<const Layout> layout;
  std::vector<Encoding> encodings;  // one for each of the layout's tensors
  std::vector<std::string> warnings;
  std::vector<std::string> override_warnings;  // which still hold once a search has chosen the other types
  std::string label;                           // of a mix that is not the target's own
  Encoding usual;                              // of a folder's matrices, unless a search chose others
  std::string obstacle;                        // why it can be sized but not written; empty if it can be

  std::string name() const { return label.empty() ? std::string(target.name) : label; }
  const std::string& any_obstacle() const { return layout->obstacle.empty() ? obstacle : layout->obstacle; }

  // The stored tensors that hold tensor `index`. In a folder, a stack whose name holds "{}" is stored as one
  // numbered weight for each of its matrices.
  std::vector<StoredTensor> parts(std::size_t index, std::uint64_t matrix = 0) const;
  std::uint64_t stored_matrices(std::size_t index) const;

  std::uint64_t tensor_bytes(std::size_t index) const;
  // Of all tensors, without header or padding.
  std::uint64_t bytes() const;
  std::uint64_t values() const { return layout->values(); }
  double bits_per_weight() const;
};

// For a GGUF target. folder_recipe.h has the same for a folder.
Recipe make_recipe(std::shared_ptr<const Layout> layout, const Target& target,
                   const MixOptions& options = {});

// `recipe` with the encodings that a search or a saved recipe chose, and named after its size.
Recipe with_encodings(Recipe recipe, std::vector<Encoding> encodings);

// "4.25bpw"
std::string bits_label(double bits);

}  // namespace weigh
