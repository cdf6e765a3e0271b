// A conversion as a list. `fit` sums the very list that `convert` runs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"
#include "core/pattern.h"
#include "recipe/layout.h"
#include "recipe/targets.h"

namespace weigh {

// The user's type for the tensors whose GGUF names match.
struct TypeOverride {
  std::string text;
  Pattern pattern;
  DType type;
};
// Reads "PATTERN=TYPE". Throws a usage Error.
TypeOverride parse_type_override(std::string_view text);

struct MixOptions {
  bool has_importance = false;
  std::vector<TypeOverride> overrides;  // the first that matches wins
};

struct Recipe {
  Target target;
  std::shared_ptr<const Layout> layout;
  std::vector<DType> types;  // one for each of the layout's tensors
  std::vector<std::string> warnings;
  std::string label;  // of a mix that is not the target's own

  std::string name() const { return label.empty() ? std::string(target.name) : label; }

  std::uint64_t tensor_bytes(std::size_t index) const;
  // Of all tensors, without header or padding.
  std::uint64_t bytes() const;
  std::uint64_t values() const;
  double bits_per_weight() const;
};

Recipe make_recipe(std::shared_ptr<const Layout> layout, const Target& target,
                   const MixOptions& options = {});

}  // namespace weigh
