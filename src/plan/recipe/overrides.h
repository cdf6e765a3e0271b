// --tensor-type: the user's own type for some tensors, in a GGUF or an MLX folder.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/core/dtype.h"
#include "base/core/pattern.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/targets.h"

namespace weigh {

struct TypeOverride {
  std::string text;
  Pattern pattern;
  DType type;
  std::uint8_t mlx_bits = 0;  // in place of `type`, unless zero

  // Floats suit both GGUF and MLX.
  bool suits(const Target& target) const;
};

// Reads "PATTERN=TYPE". Throws a usage Error.
TypeOverride parse_type_override(std::string_view text);

// The first that suits the target and matches the tensor's own name or its GGUF name, or null.
const TypeOverride* find_override(std::span<const TypeOverride> overrides, const Target& target,
                                  const OutputTensor& tensor);

std::string idle_override_warning(const TypeOverride& wish);

}  // namespace weigh
